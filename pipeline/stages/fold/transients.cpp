#include "pipeline/stages/fold/transients.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stream/part.hpp"

namespace ozma::dispersed {
namespace {

constexpr double least_ratio = 0.7;  // white noise's details shrink by no more from one level to the next
constexpr double skirt_sigmas = 2.5; // for a coefficient next to a transient's, or over one of the level before

// What the details on both sides add to a smooth value, which keeps the series' mean in the smooth values.
float update_at(std::span<const float> details, std::size_t i) {
    return (details[i - (i > 0 ? 1 : 0)] + details[std::min(i, details.size() - 1)]) / 4;
}

// How far each odd value lies from the line between its neighbours.
OZMA_VECTORIZED std::vector<float> details_of(std::span<const float> values) {
    std::vector<float> details(values.size() / 2);
    const std::size_t inner = (values.size() - 1) / 2;
    for (std::size_t i = 0; i < inner; ++i)
        details[i] = values[2 * i + 1] - (values[2 * i] + values[2 * i + 2]) / 2;
    if (inner < details.size())
        details.back() = values.back() - values[values.size() - 2];
    return details;
}

// The smooth half of the values. The ends are apart so that the loop vectorises.
OZMA_VECTORIZED std::vector<float> smooth_of(std::span<const float> values, std::span<const float> details) {
    std::vector<float> smooth(values.size() - details.size());
    for (std::size_t i = 1; i < details.size(); ++i)
        smooth[i] = values[2 * i] + (details[i - 1] + details[i]) / 4;
    for (const std::size_t i : {std::size_t{0}, smooth.size() - 1})
        smooth[i] = values[2 * i] + update_at(details, i);
    return smooth;
}

// Undoes details_of() and smooth_of(). It spoils `smooth`.
OZMA_VECTORIZED void join_level(std::span<float> smooth, std::span<const float> details, std::span<float> values) {
    const std::size_t last = smooth.size() - 1;
    for (std::size_t i = 1; i < last; ++i)
        smooth[i] -= (details[i - 1] + details[i]) / 4;
    smooth[0] -= update_at(details, 0);
    if (last > 0)
        smooth[last] -= update_at(details, last);
    for (std::size_t i = 0; i < last; ++i) {
        values[2 * i] = smooth[i];
        values[2 * i + 1] = details[i] + (smooth[i] + smooth[i + 1]) / 2;
    }
    values[2 * last] = smooth[last];
    if (last < details.size())
        values.back() = details.back() + smooth[last];
}

OZMA_VECTORIZED std::vector<float> means_of_pairs(std::span<const float> values) {
    std::vector<float> means(values.size() / 2);
    for (std::size_t i = 0; i < means.size(); ++i)
        means[i] = (values[2 * i] + values[2 * i + 1]) / 2;
    return means;
}

// From a sample of the details. Those in a stretch without data, which are zero but for rounding, do not count.
double scatter_of_details(std::span<const float> details) {
    constexpr std::size_t sampled = 509;
    constexpr float least = 1e-5F;
    std::vector<float> sizes;
    const std::size_t count = std::min(sampled, details.size());
    for (std::size_t i = 0; i < count; ++i)
        if (const float size = std::abs(details[i * details.size() / count]); size > least)
            sizes.push_back(size);
    return sizes.empty() ? 0 : median(sizes) / median_distance_sigmas;
}

OZMA_VECTORIZED std::vector<std::size_t> outliers_of(std::span<const float> details, double scatter) {
    // Noise reaches about sqrt(2 ln count) sigma. The scatter of a few details is poorly known.
    const double count = to_double(details.size());
    const auto limit = static_cast<float>((std::sqrt(2 * std::log(count)) + 0.8) * (1 + 12 / count) * scatter);
    std::vector<std::size_t> outliers;
    constexpr std::size_t piece = 256; // few have an outlier, and counting them vectorises
    for (std::size_t first = 0; first < details.size(); first += piece) {
        const std::size_t end = std::min(first + piece, details.size());
        int left = 0;
        for (std::size_t i = first; i < end; ++i)
            left += std::abs(details[i]) > limit ? 1 : 0;
        for (std::size_t i = first; left > 0; ++i)
            if (std::abs(details[i]) > limit) {
                outliers.push_back(i);
                --left;
            }
    }
    return outliers;
}

// Up to `reach` values on each side of a stretch.
std::vector<float> around(std::span<const float> values, IndexRange stretch, std::size_t reach) {
    const std::span<const float> before = values.first(stretch.first).last(std::min(reach, stretch.first));
    const std::span<const float> after = values.subspan(stretch.end, std::min(reach, values.size() - stretch.end));
    std::vector<float> near(before.begin(), before.end());
    near.insert(near.end(), after.begin(), after.end());
    return near;
}

float level_around(std::span<const float> values, IndexRange stretch, std::size_t reach) {
    std::vector<float> near = around(values, stretch, reach);
    return median(near);
}

// The short stretch around an outlying detail that stands out from its surroundings. It is empty if there is none.
IndexRange burst_at(std::span<const float> values, std::size_t outlier, double scatter) {
    constexpr std::size_t longest = 16;
    constexpr double least_sigmas = 3.5;
    constexpr double edge_sigmas = 0.7; // a stretch grows for as long as what it gains averages this
    const IndexRange near{2 * outlier, std::min(2 * outlier + 3, values.size())};
    std::vector<float> others = around(values, near, 3 * longest / 2);
    const float level = median(others);
    for (float& other : others)
        other = std::abs(other - level);
    const double wander = median(others) / median_distance_sigmas; // red noise makes it exceed the details' scatter
    std::size_t peak = near.first;
    for (std::size_t i = near.first; i < near.end; ++i)
        peak = std::abs(values[i] - level) > std::abs(values[peak] - level) ? i : peak;
    const double unit = std::copysign(std::max(scatter, wander), values[peak] - level);
    const auto growth = [&](std::ptrdiff_t step, std::size_t room) {
        std::size_t best = 0;
        double gain = 0; // since the best
        const float* value = &values[peak];
        for (std::size_t count = 1; count <= std::min(room, longest) && gain > -edge_sigmas * 2; ++count)
            if (value += step; (gain += (*value - level) / unit - edge_sigmas) > 0)
                std::tie(best, gain) = std::pair(count, 0.0);
        return best;
    };
    const IndexRange burst{peak - growth(-1, peak), peak + 1 + growth(1, values.size() - 1 - peak)};
    const bool stands_out = (values[peak] - level) / unit > least_sigmas;
    return stands_out && burst.size() <= std::min(longest, values.size() / 4) ? burst : IndexRange{};
}

// Where an outlying detail has a steady level on each side, brings the later level to the earlier.
void flatten_steps(std::span<float> values, std::span<const std::size_t> outliers, double scatter) {
    constexpr std::size_t reach = 2; // of the edge, and of each side's level around its middle
    constexpr double least_sigmas = 5;
    constexpr std::size_t side = 2 * reach + 1;
    for (const std::size_t outlier : outliers) {
        const std::size_t place = 2 * outlier + 1;
        if (place < side + reach || place + side + reach >= values.size())
            continue;
        const auto level_at = [&](std::size_t middle) { return level_around(values, {middle, middle}, reach + 1); };
        const float before = level_at(place - side);
        const float step = level_at(place + side + 1) - before;
        const auto is_steady = [&](std::size_t middle) {
            const auto [low, high] = std::ranges::minmax(values.subspan(middle - reach, side));
            return high - low < std::abs(step) / 2;
        };
        if (std::abs(step) < least_sigmas * scatter || !is_steady(place - side) || !is_steady(place + side))
            continue;
        std::ranges::fill(values.subspan(place - reach, side), before);
        for (float& value : values.subspan(place + reach + 1))
            value -= step;
    }
}

// `finer` lists the details that were cleared at the level before. Returns those of this level.
std::vector<std::size_t> clear_outliers(std::span<float> details, double scatter, std::span<const std::size_t> finer) {
    const std::vector<std::size_t> outliers = outliers_of(details, scatter);
    std::vector<std::size_t> cleared;
    const auto clear = [&](std::size_t i, double sigmas) {
        if (i < details.size() && std::abs(details[i]) > sigmas * scatter) {
            details[i] = 0;
            cleared.push_back(i);
        }
    };
    for (const std::size_t i : outliers) {
        clear(i, 0);
        clear(i - 1, skirt_sigmas); // one before the first has wrapped round
        clear(i + 1, skirt_sigmas);
    }
    for (const std::size_t i : finer)
        clear(i / 2, skirt_sigmas);
    return cleared;
}

} // namespace

std::vector<IndexRange> cut_bursts(std::span<float> series, std::size_t slow_bins) {
    constexpr std::size_t fewest_values = 8;
    constexpr std::size_t level_reach = 12;
    std::vector<IndexRange> cuts;
    std::vector<float> coarse;
    std::span<float> means = series;
    double scatter = 0;
    for (std::size_t spacing = 1; spacing < slow_bins && means.size() >= fewest_values; spacing *= 2) {
        const std::vector<float> details = details_of(means);
        scatter = std::max(scatter_of_details(details), least_ratio * scatter);
        for (const std::size_t outlier : outliers_of(details, scatter))
            if (const IndexRange burst = burst_at(means, outlier, scatter); burst.size() > 0) {
                const float level = level_around(means, burst, level_reach);
                const IndexRange& cut = cuts.emplace_back(
                    IndexRange{burst.first * spacing, burst.end < means.size() ? burst.end * spacing : series.size()});
                std::fill_n(&means[burst.first], burst.size(), level);
                std::fill_n(&series[cut.first], cut.size(), level);
            }
        coarse = means_of_pairs(means);
        means = coarse;
    }
    return joined(std::move(cuts));
}

bool remove_transients(std::span<float> series, std::size_t slow_bins) {
    constexpr std::size_t most_for_steps = 1024; // a step's size is measured too roughly at finer levels
    std::vector<std::vector<float>> levels;
    std::vector<std::size_t> cleared;
    std::vector<float> smooth;
    std::span<float> values = series;
    double scatter = 0;
    bool any = !cut_bursts(series, slow_bins).empty();
    for (std::size_t spacing = 1; spacing < slow_bins && values.size() > 1; spacing *= 2) {
        std::vector<float>& details = levels.emplace_back(details_of(values));
        scatter = std::max(scatter_of_details(details), least_ratio * scatter);
        const std::vector<std::size_t> outliers = outliers_of(details, scatter);
        any = any || !outliers.empty();
        if (!outliers.empty() && values.size() <= most_for_steps) {
            flatten_steps(values, outliers, scatter);
            details = details_of(values);
        }
        smooth = smooth_of(values, details);
        values = smooth;
        if (!outliers.empty() || !cleared.empty())
            cleared = clear_outliers(details, scatter, cleared);
    }
    std::ranges::fill(values, 0.0F);
    for (; levels.size() > 1; levels.pop_back()) {
        std::vector<float> finer(smooth.size() + levels.back().size());
        join_level(smooth, levels.back(), finer);
        smooth = std::move(finer);
    }
    if (!levels.empty())
        join_level(smooth, levels.front(), series);
    return any;
}

} // namespace ozma::dispersed
