// Measures of noise that signals do not move.
#pragma once

#include <span>
#include <vector>

namespace ozma::dispersed {

/// The mean of each of equal blocks, of at least `block` values where there are so many.
std::vector<float> block_levels(std::span<const float> values, std::size_t block);

/// Takes off a baseline that runs straight through those of the first `count` values.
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

} // namespace ozma::dispersed
