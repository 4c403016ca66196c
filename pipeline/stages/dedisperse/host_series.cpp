#include "pipeline/stages/dedisperse/host_series.hpp"

#include "pipeline/core/compiler.hpp"

#include <bit>
#include <numeric>

namespace ozma::dispersed {
namespace {

OZMA_VECTORIZED void add_four(const float* __restrict a, const float* __restrict b, const float* __restrict c,
                              const float* __restrict d, float* __restrict sums, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i)
        sums[i] = sums[i] + a[i] + b[i] + c[i] + d[i];
}

// Positive floats order as their bits do, and unlike a float maximum an integer one is vectorised.
OZMA_VECTORIZED float widen(const float* __restrict values, const float* __restrict means, float scale,
                            float* __restrict excess, std::size_t count) {
    std::int32_t highest = 0;
    for (std::size_t i = 0; i < count; ++i) {
        excess[i] += values[i] - means[i];
        highest = std::max(highest, std::bit_cast<std::int32_t>(excess[i] * scale));
    }
    return std::bit_cast<float>(highest);
}

} // namespace

void move_bins(const Move& move, const Row& row, const float* source, std::span<float> bins) {
    if (move.ended)
        return std::fill(bins.begin(), bins.end(), move.offsets[row.channel]);
    if (move.octave == 0)
        std::transform(source, source + bins.size(), bins.begin(),
                       [offset = move.offsets[row.channel]](float bin) { return bin + offset; });
    else
        for (std::size_t i = 0; i < bins.size(); ++i)
            bins[i] = source[2 * i] + source[2 * i + 1];
}

void add_terms(const float* arena, std::span<const std::uint32_t> terms, std::span<float> sums) {
    std::ranges::fill(sums, 0.0F);
    for (; terms.size() >= 4; terms = terms.subspan(4))
        add_four(arena + terms[0], arena + terms[1], arena + terms[2], arena + terms[3], sums.data(), sums.size());
    for (const std::uint32_t term : terms)
        std::transform(sums.begin(), sums.end(), arena + term, sums.begin(), std::plus{});
}

float score_series(std::span<const float> series, const BoxcarScales& scaling) {
    std::vector<float> means(scaling.bins);
    for (std::size_t first = 0, end = 0; first < scaling.bins; first = end) {
        end = first + 2 * scaling.block > scaling.bins ? scaling.bins : first + scaling.block;
        std::fill(&means[first], means.data() + end,
                  std::reduce(&series[first], series.data() + end) / static_cast<float>(end - first));
    }
    std::vector<float> excess(scaling.bins);
    float score = 0;
    for (std::size_t w = 0; w < scaling.scales.size(); ++w)
        score = std::max(score, widen(&series[w], means.data(), scaling.scales[w], excess.data(), scaling.bins));
    return score;
}

} // namespace ozma::dispersed
