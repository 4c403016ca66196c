// Times a train of pulses in a whitened series with a Gaussian template. Unlike a boxcar's, its sum is a smooth
// function of phase and period, so Newton's method finds their best values, and the curvature there gives their errors.
#pragma once

#include "pipeline/stages/fold/profile.hpp"

namespace ozma::dispersed {

/// All in bins of the series.
struct Timing {
    double period = 0;
    double centre = 0;     ///< of a pulse near the series' middle
    double first_turn = 0; ///< the pulses that are timed, counted from that one
    double last_turn = 0;
    double deviation = 0; ///< of the Gaussian
    double period_error = 0;
    double centre_error = 0; ///< from the noise alone, without the pulses' own jitter
    double curvature = 0;    ///< smearing the pulses by a variance v costs the fraction curvature v / 2 of their sum
};

Timing time_pulses(std::span<const float> series, const PulseTrain& train);

/// The template's sum at its best phase near the timing's, with the same period and deviation.
double template_sum(std::span<const float> series, Timing timing);

} // namespace ozma::dispersed
