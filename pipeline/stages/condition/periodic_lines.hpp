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

/// The biweight window, which is near Hann's and quicker to compute.
inline float taper_at(std::size_t index, std::size_t count) {
    const float place = static_cast<float>(2 * index + 1) / static_cast<float>(count) - 1;
    return (1 - place * place) * (1 - place * place);
}

} // namespace ozma::dispersed
