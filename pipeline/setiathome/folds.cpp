#include "pipeline/setiathome/folds.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <algorithm>
#include <bit>

namespace ozma::multibeam {

Folds::Folds(std::size_t width, double pulse_thresh) : levels(std::max<std::size_t>(std::bit_width(width), 5) - 4) {
    // Folds of 3, 4 and 5 ways cover the periods from a third of the segment down to a sixth. Halving them covers the
    // shorter periods.
    for (std::size_t ways = 3; ways <= 5; ++ways)
        for (std::size_t p = (ways - 1) * width / ways; p > (ways - 1) * width / (ways + 1) && p >= ways - 1; --p) {
            const auto points = static_cast<std::uint32_t>(p / (ways - 1));
            const auto rest = static_cast<std::uint32_t>(p % (ways - 1));
            if (families.empty() || families.back().ways != ways || families.back().points != points)
                families.push_back({static_cast<std::uint32_t>(ways), points, rest, rest + 1});
            families.back().first_rest = rest;
        }

    Family before;
    for (const Family& family : families) {
        for (std::size_t level = 0; level < levels; ++level) {
            const std::size_t points = family.points >> level;
            const bool same = family.ways == before.ways && points == before.points >> level;
            thresholds.push_back(same ? thresholds[thresholds.size() - levels]
                                      : fold_threshold(pulse_thresh, points, family.ways << level));
        }
        before = family;
    }
}

double fold_threshold(double pulse_thresh, std::size_t points, std::size_t terms) {
    return sum_threshold(to_double(terms), -pulse_thresh - std::log(to_double(points)));
}

} // namespace ozma::multibeam
