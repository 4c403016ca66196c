// Measures of noise that signals do not move.
#pragma once

#include <span>
#include <vector>

namespace ozma::pulse {

/// The median of sixteen pieces' means, made exact by a mean of the pieces near it.
double baseline_of(std::span<const float> values);

/// Element i is the sum of the first i values, less `baseline` each.
std::vector<double> running_sums(std::span<const float> values, double baseline);

/// By how much a variance exceeds what was expected: 1 unless it clearly does, as red noise's will.
struct Scatter {
    double likely = 1;
    double safe = 1; ///< with the estimate's own error, for thresholds
};

/// Of sums of `width` values. Signals in up to a quarter of them do not run away with it.
Scatter scatter_of(std::span<const double> running, std::size_t width, double variance);

} // namespace ozma::pulse
