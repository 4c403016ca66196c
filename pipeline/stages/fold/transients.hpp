// Takes bursts, dips and steps out of a dedispersed series, whatever their length and the colour of the noise.
//
// Bursts and dips are cut out whole. The series is summed in pairs again and again, and a stretch that stands out from
// its surroundings is set to their level once it is only a few values long. That costs a steady signal just the bins
// that the burst touches, however strong it is.
//
// The rest is split into linear-spline wavelets (CDF 2,2), whose lengths double from one level to the next. Noise of
// any colour gives all coefficients of a level one scatter, while a step is a few large ones at each level. Those are
// set to zero. The longest wavelets are too few for that, so a step is also flattened where it has shrunk to an edge.
//
// A bright pulsar's pulses are bursts too: see train_fit.hpp for how they are kept.
#pragma once

#include "pipeline/stream/selection.hpp"

#include <span>

namespace ozma::dispersed {

/// Only the first step, for bursts and dips under about `slow_bins`. Returns the stretches that it cut, in order.
std::vector<IndexRange> cut_bursts(std::span<float> series, std::size_t slow_bins);

/// Also removes the trend over `slow_bins` or more. Returns whether there was any transient.
bool remove_transients(std::span<float> series, std::size_t slow_bins);

} // namespace ozma::dispersed
