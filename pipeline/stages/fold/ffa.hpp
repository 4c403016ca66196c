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

#include <cstdint>
#include <span>
#include <vector>

namespace ozma::dispersed {

class FastFolder {
public:
    /// Takes the series' running sums, which start with 0. Returns the running sums of [m][period] profiles, each less
    /// its mean, which are valid until the next call. A turn without a mean has running sums that repeat, so they can
    /// be rotated and added as the turn itself would be, and integers add exactly. In profile s the last turn is
    /// rotated by s bins, and its period is period_at_shift().
    std::span<const std::int32_t> fold(std::span<const std::int32_t> sums, std::size_t period);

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

/// The largest of running[j + width] - running[j], for j < count.
std::int32_t highest_sum(const std::int32_t* running, std::size_t width, std::size_t count);

} // namespace ozma::dispersed
