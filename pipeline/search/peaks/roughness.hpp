// A band whose gain wanders from bin to bin has crests of every width, which a line must stand above.
#pragma once

#include "pipeline/core/statistics.hpp"

#include <cstddef>
#include <optional>

namespace ozma::peaks {

/// The variance of the logarithm of a mean of so many powers.
double log_variance(double gamma_shape);

/// The ratio that noise exceeds with this chance, on a band whose gain has `gain_variance` in its logarithm. Gains
/// multiply, which gives them a longer tail than any sum of powers has.
double rough_threshold(double log_chance, Noise noise, double gain_variance);

/// The boxcars around one, each two cells wide. On a rough band they scatter more than noise does, and the more so the
/// longer the flanks that their baselines are fitted to.
class NearbyBoxcars {
public:
    /// The boxcars lie up to `reach` cells from the one at `first`, and leave out the cells within `own` of that.
    /// A cell sums `cell_shape` powers.
    NearbyBoxcars(std::span<const float> cells, std::size_t first, std::ptrdiff_t own, std::ptrdiff_t reach,
                  double cell_shape);

    /// The variance of those from `from` to `to`, over that of noise. It is 1 if that could be chance, and empty if
    /// there are too few. A baseline gives `weights` to the pairs of cells of its flanks, from the nearest on.
    [[nodiscard]] std::optional<double> variance(std::span<const double> weights, std::ptrdiff_t from,
                                                 std::ptrdiff_t to) const;

private:
    static constexpr std::ptrdiff_t margin = 14; // for a boxcar's second cell, its gap and the longest flank

    std::ptrdiff_t reach_;
    double cell_variance_;
    std::vector<double> logs_; // of the cells, from `reach` + `margin` before the first; NaN for those left out
};

} // namespace ozma::peaks
