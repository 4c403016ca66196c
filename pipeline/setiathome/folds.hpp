// The periods at which a segment is folded, and the threshold of each fold.
//
// A first fold adds `ways` stretches of `points` values. Stretch e starts at round(e p / (ways - 1)), so the period is
// p / (ways - 1) frames. Each later level halves the period, by adding the last half of a fold to its first half:
//
//       segment   |---- a ----|---- b ----|---- c ----|..
//       level 0   |- d -|- e -|    a + b + c, for ways = 3
//       level 1   |-----|          d + e
#pragma once

#include <cstdint>
#include <vector>

namespace ozma::multibeam {

/// The periods whose folds have the same length, and so the same thresholds: p = (ways - 1) points + r, for remainders
/// r from `first_rest` up to `end_rest`. kernels/multibeam/folds.cl has the same layout.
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

/// The level that noise exceeds with a chance of exp(-pulse_thresh), anywhere in a fold of `points` points that each
/// sum `terms` powers.
double fold_threshold(double pulse_thresh, std::size_t points, std::size_t terms);

} // namespace ozma::multibeam
