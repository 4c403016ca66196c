#include "pipeline/stages/condition/slow_level.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"

namespace ozma::dispersed {
namespace {

constexpr std::size_t anchors = 2;     // on each side of a bridge
constexpr std::size_t widest_bump = 4; // in blocks: a longer sweep puts too little into each to matter

float median_of(std::vector<float> values) {
    return median(values);
}

// The sum of the squared second differences.
float roughness(std::span<const float> levels) {
    float sum = 0;
    for (std::size_t i = 2; i < levels.size(); ++i) {
        const float bend = levels[i] - 2 * levels[i - 1] + levels[i - 2];
        sum += bend * bend;
    }
    return sum;
}

// Puts the levels between the anchors on the cubic through those, which is the least rough way to join them.
void bridge(std::span<float> levels) {
    const std::array<std::size_t, 2 * anchors> knots{0, 1, levels.size() - 2, levels.size() - 1};
    for (std::size_t i = anchors; i + anchors < levels.size(); ++i) {
        double level = 0;
        for (const std::size_t knot : knots) {
            double weight = 1;
            for (const std::size_t other : knots)
                weight *= other == knot ? 1 : (to_double(i) - to_double(other)) / (to_double(knot) - to_double(other));
            level += weight * levels[knot];
        }
        levels[i] = static_cast<float>(level);
    }
}

using Levels = std::vector<std::vector<float>>; // [stretch][block]

// Every place for a bridge of one width, and what it would do there.
struct Bridges {
    Bridges(Levels& levels, std::size_t width) {
        const std::size_t span = width + 2 * anchors;
        for (std::vector<float>& own : levels)
            for (std::size_t first = 0; first + span <= own.size(); ++first) {
                const std::span place = places.emplace_back(&own[first], span);
                std::array<float, widest_bump + 2 * anchors> room{};
                std::ranges::copy(place, room.begin());
                bridge({room.data(), span});
                left.push_back(roughness({room.data(), span}));
                gains.push_back(roughness(place) - left.back());
            }
    }

    std::vector<std::span<float>> places; // with their anchors
    std::vector<float> left;              // the roughness of the bridge
    std::vector<float> gains;             // the roughness that it takes away
};

// The place where a bridge takes away the most roughness beyond what chance would, if there is one.
std::span<float> worst_bump(Levels& levels) {
    constexpr std::size_t fewest_places = 8; // for a median
    // In medians. For one block, chance takes away a chi-squared of one degree, whose median is 0.45: this is 4 sigma.
    constexpr float least_gain = 16 / 0.45F;
    constexpr float more_per_block = 1.2F; // each further block gives chance another degree of freedom
    constexpr float most_left = 10;        // a step stays rough under a bridge
    std::span<float> worst;
    float best = 0;
    float by_chance = 0;
    for (std::size_t width = 1; width <= widest_bump; ++width) {
        const Bridges bridges(levels, width);
        if (bridges.places.size() < fewest_places)
            break;
        by_chance = width == 1 ? least_gain * median_of(bridges.gains) : more_per_block * by_chance;
        const float limit = most_left * median_of(bridges.left);
        for (std::size_t i = 0; i < bridges.places.size(); ++i)
            if (bridges.gains[i] - by_chance > best && bridges.left[i] < limit) {
                best = bridges.gains[i] - by_chance;
                worst = bridges.places[i];
            }
    }
    return worst;
}

// Dips are bridged too, since each would pass for a bump on either side of it.
Levels bridged(Levels levels) {
    constexpr int most_bumps = 16;
    for (int round = 0; round < most_bumps; ++round) {
        const std::span<float> bump = worst_bump(levels);
        if (bump.empty())
            break;
        bridge(bump);
    }
    return levels;
}

} // namespace

std::vector<float> slow_common_level(const Spectrogram& spectrogram, std::span<const IndexRange> stretches,
                                     const DmPlan& plan) {
    // Blocks under two periods would follow a bright pulsar, and so put its aliases into the folds.
    const std::size_t block =
        std::max<std::size_t>(whole_up(2 * std::max(2 * plan.width.high, plan.period ? plan.period->high : 0)), 256);
    if (spectrogram.columns() < 4 * block)
        return {};
    const Strip all = spectrogram.sum();
    const std::vector<float> levels = block_levels(all.cells, block);
    const double far = 6 * std::sqrt(all.gamma_shape / to_double(block));
    if (4 * std::ranges::count_if(levels, [&](float level) { return std::abs(level) > far; }) < std::ssize(levels))
        return {};

    Levels measured(stretches.size());
    for (const Strip& strip : spectrogram.strips)
        for (std::size_t i = 0; i < stretches.size(); ++i)
            add_to(measured[i], block_levels({&strip.cells[stretches[i].first], stretches[i].size()}, block));
    Levels smooth = bridged(measured);
    std::vector<float> level(spectrogram.columns());
    for (std::size_t i = 0; i < stretches.size(); ++i) {
        // A dip is followed. The sign is for subtract_levels().
        std::ranges::transform(measured[i], smooth[i], smooth[i].begin(),
                               [](float as_measured, float as_bridged) { return -std::min(as_measured, as_bridged); });
        subtract_levels({&level[stretches[i].first], stretches[i].size()}, stretches[i].size(), std::move(smooth[i]));
    }
    return level;
}

} // namespace ozma::dispersed
