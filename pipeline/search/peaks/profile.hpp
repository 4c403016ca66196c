// How wide a signal is. `excess` is a spectrum over its noise level, less 1.
#pragma once

#include "pipeline/stream/selection.hpp"

#include <cmath>
#include <span>

namespace ozma::peaks {

/// No window makes a steady tone this wide at half its power.
inline constexpr std::size_t least_wide_bins = 5;

/// A line on top of another is one of its own if it is this many times narrower.
inline constexpr std::size_t far_narrower = 8;

/// Whether over half of the values are no higher than `limit`. That is far quicker to tell than their median.
bool are_mostly_within(std::span<const float> values, double limit);

/// The median of some distances, leaving out those far larger than noise gives, which come from a few steps or lines.
double median_without_steps(std::span<float> distances);

/// How far a burst's skirt can stand above the noise, to each side of its `width` half-power bins. `height` is in
/// standard deviations of one bin. A burst that is shorter than the frame is wider, and its skirt is as much longer.
inline std::size_t skirt_bins(double height, std::size_t width) {
    return static_cast<std::size_t>(std::max(std::sqrt(height) / 2 - 4, 0.0) * static_cast<double>(width));
}

/// The consecutive bins that have the most excess above half of a signal's height. Noise in single bins hardly moves
/// them. `height` is a first guess, which the middle half of those bins then corrects.
IndexRange half_power_bins(std::span<const float> excess, double height);

struct SignalBins {
    IndexRange half_power;
    std::size_t reach; ///< no bin that is further from the peak has any bearing on them
};

/// Of the signal that has a peak in one spectrum. A band of noise is found whole, although its bins scatter as much as
/// they are high. Each bin sums `gamma_shape` powers.
SignalBins signal_bins_at(std::span<const float> excess, std::size_t peak, double gamma_shape);

} // namespace ozma::peaks
