// The periods at which a segment is folded.
//
// A first fold adds `ways` stretches of `points` values. Stretch e starts at round(e p / (ways - 1)), and the period is
// p / (ways - 1). Each later level adds the last half of the fold before to its first half.
#pragma once

#include <cstdint>
#include <vector>

namespace ozma::multibeam {

/// The periods that share a length of fold, and with it their thresholds: p = (ways - 1) points + r for r from
/// `first_rest` up to `end_rest`. kernels/multibeam/pulses.cl has the same layout.
struct Family {
    std::uint32_t ways = 0;
    std::uint32_t points = 0;
    std::uint32_t first_rest = 0;
    std::uint32_t end_rest = 0;
};

struct Folds {
    Folds() = default;
    Folds(std::size_t width, double pulse_thresh);

    [[nodiscard]] bool empty() const { return families.empty(); }

    std::size_t levels = 0;
    std::vector<Family> families;   ///< in the order of the search
    std::vector<double> thresholds; ///< [family][level], in units of the segment's mean
};

/// What the highest of `points` sums of `terms` powers exceeds with a chance of exp(-pulse_thresh).
double fold_threshold(double pulse_thresh, std::size_t points, std::size_t terms);

} // namespace ozma::multibeam
