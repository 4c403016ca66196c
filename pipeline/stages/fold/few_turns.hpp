// Wide pulses with few turns fill most of a series, so they pass for red noise wherever the noise is measured with
// them. An analysis of variance needs no such measurement: it sets what repeats against what differs from turn to turn.
// It is made on the series' increments, which are white where the noise is a random walk.
#pragma once

#include "pipeline/stages/fold/profile.hpp"

#include <optional>

namespace ozma::dispersed {

/// The train that repeats best, among the periods that have few turns, unless noise may well have made it. Its S/N is
/// rough, and its start is not measured.
std::optional<PulseTrain> train_of_few_turns(std::span<const float> series, double longest_period);

/// Whitening spreads wide pulses over the series' ends, which biases a template's period if there are few turns. This
/// is the nearby period at which the turns are most alike, if they are clearly more so there; otherwise `period`.
double period_of_best_repeats(std::span<const float> series, double period, double width);

} // namespace ozma::dispersed
