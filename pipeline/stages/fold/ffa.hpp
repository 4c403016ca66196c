// The fast folding algorithm (FFA). It folds m turns of p bins at m periods from p to just over p + 1, in m p log2(m)
// additions. Each half of the turns is folded in the same way. Each profile of the whole is then one profile of the
// early half plus a rotated profile of the late half. For four turns, each is rotated by:
//
//     profile   turn 0  1   2  3
//        0           0  0 | 0  0
//        1           0  0 | 1  1
//        2           0  1 | 1  2
//        3           0  1 | 2  3
#pragma once

#include "pipeline/stream/selection.hpp"

#include <cstdint>
#include <span>
#include <vector>

namespace ozma::dispersed {

/// A series as the FFA takes it.
struct IntegerSums {
    std::vector<std::int32_t> values; ///< running sums, which start with 0
    double scale = 1;                 ///< of the series' values, as large as it can be if no fold is to overflow
};

IntegerSums integer_sums(std::span<const float> series);

/// A boxcar that is slid along profiles.
struct FoldBoxcar {
    std::uint32_t width = 1; ///< in bins
    std::uint32_t step = 1;  ///< it is tried on one profile in this many: a power of two, which rises with the width
};

/// What to look for among the profiles of one whole period.
struct PeriodSearch {
    std::size_t period = 0;
    IndexRange shifts;
    /// The sum that makes a peak, for each of the first boxcars. Those must be under half of the period wide.
    std::vector<std::int32_t> least_sums{};
};

/// The highest sum of one boxcar in one profile.
struct FoldPeak {
    std::uint32_t shift = 0;
    std::uint32_t boxcar = 0;
    std::int32_t sum = 0;

    bool operator==(const FoldPeak&) const = default;
};

class FastFolder {
public:
    /// Takes the series' running sums, which start with 0. Returns the running sums of [m][period] profiles, each less
    /// its mean, which are valid until the next call. A turn without a mean has running sums that repeat, so they can
    /// be rotated and added as the turn itself would be, and integers add exactly. In profile s the last turn is
    /// rotated by s bins, and its period is period_at_shift().
    std::span<const std::int32_t> fold(std::span<const std::int32_t> sums, std::size_t period);
    /// Folds, and returns the peaks by shift and then by boxcar.
    std::vector<FoldPeak> peaks(std::span<const std::int32_t> sums, std::span<const FoldBoxcar> boxcars,
                                const PeriodSearch& search);

private:
    std::vector<std::int32_t> profiles_;
    std::vector<std::int32_t> halves_;
};

/// The period of a profile in which each turn of `whole` bins is rotated by `shift` bins more than the turn before.
/// A rotation wraps within its turn, so the phase advances by (whole - shift) / whole of a cycle in `whole` bins:
/// shifts are evenly spaced in frequency. Taking whole + shift for the period would smear m turns by m shift^2 / whole
/// bins.
inline double period_at_shift(double whole, double shift) {
    return whole * whole / (whole - shift);
}
inline double shift_at_period(double whole, double period) {
    return whole - whole * whole / period;
}

} // namespace ozma::dispersed
