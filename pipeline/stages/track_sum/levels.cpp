#include "pipeline/stages/track_sum/levels.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/statistics.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace ozma::drift {
namespace {

constexpr float most_ratio = 1e15F; // sums and squares of these are still finite

// Keeps 32 partial sums, since the compiler may not reorder a single sum of floats to vectorise it.
template <typename Term>
[[gnu::always_inline]] inline float sum_of(std::span<const float> values, Term term) {
    constexpr std::size_t lanes = 32;
    std::array<float, lanes> sums{};
    for (; values.size() >= lanes; values = values.subspan(lanes))
        for (std::size_t i = 0; i < lanes; ++i)
            sums[i] += term(values[i]);
    for (std::size_t i = 0; i < values.size(); ++i)
        sums[i] += term(values[i]);
    return std::reduce(sums.begin(), sums.end());
}

OZMA_VECTORIZED float block_level(const LevelRule& rule, std::span<const float> powers) {
    // A float's bits are nearly its logarithm, so their mean gives the geometric mean. Zeros are left out.
    std::uint64_t bits = 0;
    std::uint32_t positive = 0;
    for (const float power : powers) {
        bits += std::bit_cast<std::uint32_t>(power);
        positive += std::bit_cast<std::uint32_t>(power) != 0 ? 1U : 0U;
    }
    float level = rule.first_guess * std::bit_cast<float>(static_cast<std::uint32_t>(bits / std::max(positive, 1U)));
    for (int round = 0; round < 2; ++round)
        level = sum_of(powers, [most = rule.clip * level](float power) { return power < most ? power : most; }) *
                rule.clipped_to_level / static_cast<float>(powers.size());
    return level;
}

OZMA_VECTORIZED void add_stretch(std::span<const float> powers, float level, float step, float gamma_shape,
                                 float* __restrict cells) {
    const float* __restrict const values = powers.data();
    for (std::int32_t i = 0; i < static_cast<std::int32_t>(powers.size()); ++i) {
        const float ratio = values[i] / (level + step * static_cast<float>(i));
        cells[i] += gamma_shape * ((ratio < most_ratio ? ratio : most_ratio) - 1);
    }
}

} // namespace

LevelRule::LevelRule(std::size_t bins, double gamma_shape)
    : block_bins(std::min(std::clamp<std::size_t>(std::bit_floor(bins) / 64, 64, 512), bins)),
      blocks(bins / block_bins), first_guess(static_cast<float>(1.06 * (1 + 0.8 / gamma_shape))),
      clip(static_cast<float>(gamma_quantile(gamma_shape, 0.99))),
      clipped_to_level(
          static_cast<float>(1 / clamped_gamma_mean(gamma_shape, gamma_quantile(gamma_shape, 1e-9), clip))) {}

void add_excess(const LevelRule& rule, std::span<const float> powers, std::size_t bin_columns, float gamma_shape,
                std::vector<float>& levels, std::span<float> cells) {
    const std::size_t size = rule.block_bins * bin_columns;
    std::vector<float> padded(rule.blocks + 4);
    for (std::size_t block = 0; block < rule.blocks; ++block)
        padded[block + 2] =
            block_level(rule, powers.subspan(block * size, block + 1 < rule.blocks ? size : std::dynamic_extent));
    padded[0] = padded[1] = padded[2];
    padded[rule.blocks + 3] = padded[rule.blocks + 2] = padded[rule.blocks + 1];
    levels.resize(rule.blocks);
    for (std::size_t block = 0; block < rule.blocks; ++block) {
        std::array<float, 5> near{};
        std::copy_n(&padded[block], near.size(), near.begin());
        levels[block] = median(near);
    }

    for (std::size_t next = 0; next <= rule.blocks; ++next) {
        const std::size_t first = next == 0 ? 0 : next * size - size / 2;
        const std::size_t end = next == rule.blocks ? powers.size() : (next + 1) * size - size / 2;
        const float from = levels[std::max<std::size_t>(next, 1) - 1];
        const float to = levels[std::min(next, rule.blocks - 1)];
        const float step = (to - from) / static_cast<float>(size);
        if (std::isnormal(from) && std::isnormal(to))
            add_stretch(powers.subspan(first, end - first), from + step / 2, step, gamma_shape, &cells[first]);
    }
}

} // namespace ozma::drift
