#include "pipeline/stages/noise/contrasts.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/stages/noise/local_noise.hpp"

#include <bit>

namespace ozma {
namespace {

constexpr std::size_t pair_distance = ContrastRule::pair_distance;
constexpr float no_contrast = std::numeric_limits<float>::quiet_NaN();

OZMA_VECTORIZED void take_contrasts(const float* __restrict values, std::span<const float> pattern,
                                    float* __restrict contrasts) {
    for (std::size_t i = 0; i < pattern.size(); ++i)
        contrasts[i] =
            (values[2 * i] - values[2 * i + pair_distance]) / (values[2 * i] + values[2 * i + pair_distance]) -
            pattern[i];
}

OZMA_VECTORIZED void add_present(std::span<const float> values, float* __restrict sums, float* __restrict counts) {
    for (std::size_t i = 0; i < values.size(); ++i) {
        sums[i] += std::isnan(values[i]) ? 0 : values[i];
        counts[i] += std::isnan(values[i]) ? 0.0F : 1.0F;
    }
}

// Takes out the pairs that hold a signal. In a narrow spectrum, its flanks would add to too many blocks.
void drop_signals(std::span<const float> values, const PowerRule& rule, std::span<float> contrasts) {
    constexpr float signal_scatters = 12; // which noise of four times the usual scatter seldom reaches
    std::vector<float> level(values.size());
    measure_level(values, rule, level);
    const auto is_signal = [&](std::size_t k) { return values[k] > level[k] * (1 + signal_scatters * rule.scatter); };
    for (std::size_t i = 0; i < contrasts.size(); ++i)
        if (is_signal(2 * i) || is_signal(2 * i + pair_distance))
            contrasts[i] = no_contrast;
}

} // namespace

ContrastRule::ContrastRule(std::size_t its_bins, const StoredNoise& noise)
    : bins(its_bins), pairs((bins - pair_distance + 1) / 2),
      gamma_shape(noise.gamma_shape), blocks{.size = std::clamp<std::size_t>(std::bit_floor(pairs / 8), 16, 128),
                                             .reach = 3,
                                             .correlation = static_cast<float>(std::sqrt(noise.bins_per_value))} {
    blocks.smoothing = count() >= 64 ? 16 : 0;
}

std::vector<ClippedMoments> contrast_moments(const FilledSpectra& spectra, std::span<const std::uint32_t> frames,
                                             const ContrastRule& rule, std::size_t first_block, std::size_t end_block) {
    std::optional<PowerRule> signal_rule;
    if (rule.is_narrow())
        signal_rule.emplace(BlockRule{.size = 32, .reach = 6}, rule.gamma_shape, false);
    const std::size_t first_pair = rule.first_pair(first_block);
    std::vector<float> pattern(rule.first_pair(end_block) - first_pair);
    std::vector<float> contrasts(pattern.size());
    const std::size_t stride = ContrastRule::stride(frames.size());
    const auto contrast = [&](std::size_t index) {
        const std::size_t first = frames[index] * spectra.bins + 2 * first_pair - spectra.first_bin;
        take_contrasts(&spectra.values[first], pattern, contrasts.data());
        for (std::size_t i = 0; i < contrasts.size() && !spectra.is_blank.empty(); ++i)
            if (spectra.is_blank[first + 2 * i] || spectra.is_blank[first + 2 * i + pair_distance])
                contrasts[i] = no_contrast;
        if (signal_rule && index % stride == 0)
            drop_signals(spectra.values.subspan(first, spectra.bins), *signal_rule, contrasts);
    };

    std::vector<float> sums(pattern.size());
    std::vector<float> counts(pattern.size());
    for (std::size_t index = 0; index < frames.size(); index += stride) {
        contrast(index);
        add_present(contrasts, sums.data(), counts.data());
    }
    for (std::size_t i = 0; i < pattern.size(); ++i)
        pattern[i] = counts[i] > 2 ? sums[i] / counts[i] : 0;

    std::vector<ClippedMoments> moments;
    moments.reserve(frames.size() * (end_block - first_block));
    for (std::size_t index = 0; index < frames.size(); ++index) {
        contrast(index);
        for (std::size_t block = first_block, first = 0, end = 0; block < end_block; ++block, first = end) {
            end = rule.first_pair(block + 1) - first_pair;
            moments.push_back(clipped_moments(std::span(contrasts).first(end).subspan(first)));
        }
    }
    return moments;
}

} // namespace ozma
