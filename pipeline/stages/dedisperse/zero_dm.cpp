#include "pipeline/stages/dedisperse/zero_dm.hpp"

#include "pipeline/core/number.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace ozma::dispersed {
namespace {

// The log likelihood by which noise must be ahead. A true pulse then fails by a chance of 3 sigma at worst, which is
// when the filter leaves it an S/N of 3.
constexpr double clearly_likelier = 4.5;

// A Gaussian less its mean, so that a level in one group counts for nothing.
std::vector<double> template_for(const PulseInGroup& group, double sigma) {
    std::vector<double> heights(group.values.size());
    for (std::size_t i = 0; i < heights.size(); ++i)
        if (const double distance = (to_double(i) + 0.5 - group.centre) / sigma; std::abs(distance) < 4)
            heights[i] = std::exp(-distance * distance / 2);
    const double mean = std::reduce(heights.begin(), heights.end()) / to_double(heights.size());
    for (double& height : heights)
        height -= mean;
    return heights;
}

} // namespace

bool vanishes_in_zero_dm_filter(std::span<const PulseInGroup> groups, double sigma, double height) {
    const auto [earliest, latest] = std::ranges::minmax(groups, {}, &PulseInGroup::first_bin);
    const auto offset_of = [start = earliest.first_bin](const PulseInGroup& group) {
        return static_cast<std::size_t>(group.first_bin - start);
    };
    // Both are [bin at DM 0], summed over the groups that reach that bin.
    std::vector<double> sums(offset_of(latest) + latest.values.size());
    std::vector<double> variances(sums.size());
    std::vector<std::vector<double>> templates;
    for (const PulseInGroup& group : groups) {
        const std::vector<double>& own = templates.emplace_back(template_for(group, sigma));
        for (std::size_t i = 0, at = offset_of(group); i < own.size(); ++i, ++at) {
            sums[at] += group.variance * own[i];
            variances[at] += group.variance;
        }
    }

    double product = 0;
    double variance = 0; // of the product in noise. With the pulse, its mean is this times the height
    for (std::size_t index = 0; index < groups.size(); ++index) {
        const PulseInGroup& group = groups[index];
        for (std::size_t i = 0, at = offset_of(group); i < group.values.size(); ++i, ++at) {
            const double filtered = templates[index][i] - sums[at] / variances[at];
            product += filtered * group.values[i];
            variance += filtered * filtered * group.variance;
        }
    }
    return height * (height * variance / 2 - product) > clearly_likelier;
}

} // namespace ozma::dispersed
