// Finds the narrow lines in the Fourier spectrum of a time series.
//
// The strongest peak of a tapered periodogram is fitted and subtracted, and then the next. A bright pulse would hide
// faint lines and pull the fits towards itself, so whatever is brief and stands out of the residual gets no weight.
#pragma once

#include "pipeline/stages/condition/sinusoid.hpp"

namespace ozma::dispersed {

struct PeriodicLines {
    std::vector<Sinusoid> sinusoids;
    std::vector<float> weights; ///< [sample]: 0 for blanks and outliers, and otherwise 1
};

/// `variance` is that of the series' white noise. A line has at least four cycles.
PeriodicLines find_periodic_lines(std::span<const float> series, double variance);

/// Fits the lines to another series that holds them.
void refit_lines(PeriodicLines& lines, std::span<const float> series, double variance);

/// Whether the outliers keep step with a line. It then belongs to a train of pulses or jumps, which no fit holds whole.
bool outliers_recur(std::span<const float> weights, double frequency);

/// [sample]: 0 for blanks, and otherwise 1.
std::vector<float> weights_without_blanks(std::span<const float> series);

/// Levels the boxes of 1, 2, 4, ... values that stand out from their neighbours, and takes the weight from those and
/// from half a box on each side.
void level_outliers(std::span<float> values, std::span<float> weights, double variance);

} // namespace ozma::dispersed
