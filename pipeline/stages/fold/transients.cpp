#include "pipeline/stages/fold/transients.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/noise/blocks.hpp"

namespace ozma::dispersed {
namespace {

constexpr std::size_t max_reach = 4; // of a running median
constexpr double skirt_sigmas = 2.5; // for a coefficient next to a transient's, or over one of the level before

// What the details on both sides add to a smooth value, which keeps the series' mean in the smooth values.
float update_at(std::span<const float> details, std::size_t i) {
    return (details[i - (i > 0 ? 1 : 0)] + details[std::min(i, details.size() - 1)]) / 4;
}

// How far each odd value lies from the line between its neighbours.
std::vector<float> details_of(std::span<const float> values) {
    std::vector<float> details(values.size() / 2);
    const std::size_t inner = (values.size() - 1) / 2;
    for (std::size_t i = 0; i < inner; ++i)
        details[i] = values[2 * i + 1] - (values[2 * i] + values[2 * i + 2]) / 2;
    if (inner < details.size())
        details.back() = values.back() - values[values.size() - 2];
    return details;
}

// Moves the smooth half of `values` to their start.
void keep_smooth(std::span<const float> details, std::span<float> values) {
    for (std::size_t i = 0; 2 * i < values.size(); ++i)
        values[i] = values[2 * i] + update_at(details, i);
}

void join_level(std::span<const float> details, std::span<float> values) {
    for (std::size_t i = values.size() - details.size(); i-- > 0;)
        values[2 * i] = values[i] - update_at(details, i);
    for (std::size_t i = 0; i < details.size(); ++i)
        values[2 * i + 1] = details[i] + (values[2 * i] + values[2 * i + (2 * i + 2 < values.size() ? 2 : 0)]) / 2;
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

std::vector<std::size_t> outliers_of(std::span<const float> details, double scatter) {
    // Noise reaches about sqrt(2 ln count) sigma. The scatter of a few details is poorly known.
    const double count = to_double(details.size());
    const auto limit = static_cast<float>((std::sqrt(2 * std::log(count)) + 0.8) * (1 + 12 / count) * scatter);
    std::vector<std::size_t> outliers;
    for (std::size_t i = 0; i < details.size(); ++i)
        if (std::abs(details[i]) > limit)
            outliers.push_back(i);
    return outliers;
}

// Of the values within `reach` of a place.
float median_near(std::span<const float> values, std::size_t place, std::size_t reach) {
    std::array<float, 2 * max_reach + 1> near{};
    const std::size_t first = place - std::min(place, reach);
    const std::size_t count = std::min(place + reach + 1, values.size()) - first;
    std::ranges::copy(values.subspan(first, count), near.begin());
    return short_median(std::span(near).first(count));
}

// Around each outlying detail, sets the values that stand out to their running median. Returns their places.
std::vector<std::size_t> flatten_spikes(std::span<float> values, std::span<const std::size_t> outliers,
                                        double scatter) {
    constexpr std::size_t reach = 3;
    std::vector<std::pair<std::size_t, float>> changes;
    std::size_t next = 0;
    for (const std::size_t outlier : outliers)
        for (next = std::max(next + reach, 2 * outlier + 1) - reach;
             next < std::min(2 * outlier + 2 + reach, values.size()); ++next)
            if (const float middle = median_near(values, next, max_reach);
                std::abs(values[next] - middle) > skirt_sigmas * scatter)
                changes.emplace_back(next, middle);
    std::vector<std::size_t> places;
    for (const auto& [place, value] : changes) {
        values[place] = value;
        places.push_back(place);
    }
    return places;
}

// Clears all finer details between the neighbours of these values, where a spike's shape has left weaker ones.
void clear_under(std::span<const std::size_t> places, std::span<std::vector<float>> finer_levels) {
    std::size_t each = 1; // details between two values
    for (auto level = finer_levels.rbegin(); level != finer_levels.rend(); ++level, each *= 2)
        for (const std::size_t place : places)
            for (std::size_t i = (place - (place > 0 ? 1 : 0)) * each; i < std::min((place + 1) * each, level->size());
                 ++i)
                (*level)[i] = 0;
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
        const float before = median_near(values, place - side, reach);
        const float step = median_near(values, place + side, reach) - before;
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

bool remove_transients(std::span<float> series, std::size_t slow_bins) {
    constexpr double least_ratio = 0.7;          // white noise's details shrink by no more from one level to the next
    constexpr std::size_t most_for_steps = 1024; // a step's size is measured too roughly at finer levels
    std::vector<std::vector<float>> levels;
    std::vector<std::size_t> cleared;
    std::size_t smooth = series.size();
    double scatter = 0;
    bool any = false;
    for (std::size_t spacing = 1; spacing < slow_bins && smooth > 1; spacing *= 2) {
        const std::span<float> values = series.first(smooth);
        std::vector<float>& details = levels.emplace_back(details_of(values));
        scatter = std::max(scatter_of_details(details), least_ratio * scatter);
        const std::vector<std::size_t> outliers = outliers_of(details, scatter);
        if (!outliers.empty()) {
            any = true;
            clear_under(flatten_spikes(values, outliers, scatter), std::span(levels).first(levels.size() - 1));
            if (smooth <= most_for_steps)
                flatten_steps(values, outliers, scatter);
            details = details_of(values);
        }
        keep_smooth(details, values);
        smooth -= details.size();
        if (!outliers.empty() || !cleared.empty())
            cleared = clear_outliers(details, scatter, cleared);
    }
    std::ranges::fill(series.first(smooth), 0.0F);
    for (; !levels.empty(); levels.pop_back()) {
        smooth += levels.back().size();
        join_level(levels.back(), series.first(smooth));
    }
    return any;
}

} // namespace ozma::dispersed
