#include "pipeline/search/peaks/channel_scatter.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/noise/blocks.hpp"

#include <numeric>

namespace ozma::peaks {
namespace {

constexpr std::size_t fewest_pairs = 16;
constexpr std::size_t enough_pairs = 512;
constexpr float highest_contrast = 6; // times the usual one: a spike counts no more than this

} // namespace

std::vector<std::uint32_t> pairs_for_scatter(std::span<const std::uint32_t> frames) {
    const std::size_t pairs = std::min(frames.size() / 2, enough_pairs);
    std::vector<std::uint32_t> sample;
    for (std::size_t pair = 0; pair < pairs && pairs >= fewest_pairs; ++pair)
        for (const std::uint32_t frame : frames.subspan(pair * frames.size() / pairs, 2))
            sample.push_back(frame);
    return sample;
}

std::vector<float> channel_scatter(const PeakRules& rules, HeldSpectra& held, std::size_t pairs,
                                   HeldSpectra::Factors factors) {
    constexpr std::size_t reach = 4;
    // The mean distance of a beta distribution from its middle.
    const auto usual_contrast = static_cast<float>(0.798 / std::sqrt(2 * rules.gamma_shape + 0.5));
    std::vector<float> sums(rules.bins);
    held.add_contrasts(factors, highest_contrast * usual_contrast, sums);
    // A contrast's standard deviation is 0.76 of its mean. That is widened, since there are many channels.
    const float error = 1.1F / std::sqrt(static_cast<float>(pairs));
    const float near_error = error * static_cast<float>(std::sqrt(rules.bins_per_value / reach));
    const float scale = 1 / (static_cast<float>(pairs) * usual_contrast);
    std::vector<float> scatter(rules.bins, 1);
    for (std::size_t k = 0; k < scatter.size(); ++k) {
        const auto raise = [&](std::size_t first, std::size_t end, float its_error) {
            const float mean =
                scale * std::accumulate(&sums[first], sums.data() + end, 0.0F) / static_cast<float>(end - first);
            if (const Estimate own{mean, std::max(its_error, 0.02F)}; mean > 1 + 3 * own.error)
                for (float& value : std::span(scatter).first(end).subspan(first))
                    value = std::max(value, 1 + own.belief(1) * (mean * (1 + its_error / 2) - 1));
        };
        raise(k, k + 1, error);
        // A few channels together show a smaller excess, if each of them has some.
        if (k + reach <= scatter.size() && scale * *std::min_element(&sums[k], sums.data() + k + reach) > 1)
            raise(k, k + reach, near_error);
    }
    return std::ranges::max(scatter) > 1 ? scatter : std::vector<float>();
}

} // namespace ozma::peaks
