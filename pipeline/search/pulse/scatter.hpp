// Measures of noise that signals do not move.
#pragma once

#include <span>
#include <vector>

namespace ozma::pulse {

/// Takes off a baseline that runs straight from the middle of one block to the next. The blocks share out the first
/// `count` values, and have at least `block` each.
void detrend(std::span<float> values, std::size_t count, std::size_t block);

/// Element i is the sum of the first i values.
std::vector<double> running_sums(std::span<const float> values);

/// By how much a variance exceeds what was expected: 1 unless it clearly does, as red noise's will.
struct Scatter {
    double likely = 1;
    double safe = 1; ///< with the estimate's own error, for thresholds
};

/// Of sums of `width` values. Signals in up to a quarter of them do not run away with it.
Scatter scatter_of(std::span<const double> running, std::size_t width, double variance);

} // namespace ozma::pulse
