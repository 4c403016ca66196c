#include "pipeline/stages/fold/transients.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

namespace ozma::dispersed {
namespace {

constexpr double transient_sigmas = 5.5;
constexpr double skirt_sigmas = 2.5; // for a coefficient next to a transient's, or over one of the level before

// What the details on both sides add to a smooth value, which keeps the series' mean in the smooth values.
float update_at(std::span<const float> details, std::size_t i) {
    return (details[i - (i > 0 ? 1 : 0)] + details[std::min(i, details.size() - 1)]) / 4;
}

// Moves the smooth half of `values` to their start, and returns the details.
std::vector<float> split_level(std::span<float> values) {
    std::vector<float> details(values.size() / 2);
    for (std::size_t i = 0; i < details.size(); ++i)
        details[i] = values[2 * i + 1] - (values[2 * i] + values[2 * i + (2 * i + 2 < values.size() ? 2 : 0)]) / 2;
    for (std::size_t i = 0; 2 * i < values.size(); ++i)
        values[i] = values[2 * i] + update_at(details, i);
    return details;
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

// `finer` lists the details that were cleared at the level before. Returns those of this level.
std::vector<std::size_t> clear_outliers(std::span<float> details, double scatter, std::span<const std::size_t> finer) {
    const double doubt = 1 + 8 / to_double(details.size()); // the scatter of a few details is poorly known
    std::vector<std::size_t> cleared;
    const auto clear = [&](std::size_t i, double sigmas) {
        if (i < details.size() && std::abs(details[i]) > sigmas * scatter) {
            details[i] = 0;
            cleared.push_back(i);
        }
    };
    for (std::size_t i = 0; i < details.size(); ++i)
        clear(i, transient_sigmas * doubt);
    const std::vector<std::size_t> outliers = cleared;
    for (const std::size_t i : outliers) {
        clear(i - 1, skirt_sigmas); // one before the first has wrapped round
        clear(i + 1, skirt_sigmas);
    }
    for (const std::size_t i : finer)
        clear(i / 2, skirt_sigmas);
    return cleared;
}

} // namespace

bool remove_transients(std::span<float> series, std::size_t slow_bins) {
    constexpr double least_ratio = 0.7; // white noise's details shrink by no more from one level to the next
    std::vector<std::vector<float>> levels;
    std::vector<std::size_t> cleared;
    std::size_t smooth = series.size();
    double scatter = 0;
    bool any = false;
    for (std::size_t spacing = 1; spacing < slow_bins && smooth > 1; spacing *= 2) {
        std::vector<float>& details = levels.emplace_back(split_level(series.first(smooth)));
        smooth -= details.size();
        scatter = std::max(scatter_of_details(details), least_ratio * scatter);
        cleared = clear_outliers(details, scatter, cleared);
        any = any || !cleared.empty();
    }
    std::ranges::fill(series.first(smooth), 0.0F);
    for (; !levels.empty(); levels.pop_back()) {
        smooth += levels.back().size();
        join_level(levels.back(), series.first(smooth));
    }
    return any;
}

} // namespace ozma::dispersed
