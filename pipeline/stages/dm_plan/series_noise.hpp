// Robust baselines and variances of a time series: pulses in it hardly change them.
#pragma once

#include <cmath>
#include <span>
#include <vector>

namespace ozma::dispersed {

/// The clipped mean of the means of sixteen pieces. A wide pulse stands out among those, even if it has no outliers.
float robust_mean(std::span<const float> values);

/// Returns the robust means of equal blocks of at least `block` values. Fewer values make one block.
std::vector<float> block_levels(std::span<const float> values, std::size_t block);

/// Subtracts a baseline that is linear between `levels`, which are those of equal blocks of the first `count` values.
void subtract_levels(std::span<float> values, std::size_t count, std::vector<float> levels);

/// subtract_levels(), with the block_levels() of the first `count` values.
void detrend(std::span<float> values, std::size_t count, std::size_t block);

/// A quick lower bound on excess_threshold(): the Gaussian term, and most of the first correction for skew.
inline double least_excess(double gamma_shape, double sigma) {
    return sigma * std::sqrt(gamma_shape) + sigma * sigma / 4;
}

/// Element i is the sum of the first i values.
std::vector<double> running_sums(std::span<const float> values);

/// A measured variance over that of white noise. It is 1 unless the excess is significant, as in red noise.
struct ExcessVariance {
    double likely = 1;
    double safe = 1; ///< raised by the estimate's error, for use in thresholds
};

/// Measures sums of `width` values, whose variance in white noise is `variance`. `running` is from running_sums(). Up
/// to a quarter of the sums may hold signals.
ExcessVariance excess_variance_of(std::span<const double> running, std::size_t width, double variance);

/// A pulse's baseline is measured over this many of its widths, unless the noise is red.
inline constexpr std::size_t baseline_widths = 32;

/// detrend(), in shorter blocks if that helps pulses of this width: red noise that is slower than they are then goes
/// with the baseline. `variance` is that of one value in white noise.
void subtract_baseline(std::span<float> values, std::size_t count, std::size_t block, std::size_t width,
                       double variance);

} // namespace ozma::dispersed
