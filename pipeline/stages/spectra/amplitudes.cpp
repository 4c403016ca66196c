#include "pipeline/stages/spectra/amplitudes.hpp"

#include "pipeline/core/compiler.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>

namespace ozma {
namespace {

// By two of Newton's steps, which unlike std::sqrt() are vectorised.
[[gnu::always_inline]] inline float quick_root(float power) {
    const std::int32_t bits = std::max(std::bit_cast<std::int32_t>(power), 0);
    const auto positive = std::bit_cast<float>(bits);
    auto inverse = std::bit_cast<float>(0x5F3759DF - (bits >> 1));
    for (int step = 0; step < 2; ++step)
        inverse *= 1.5F - 0.5F * positive * inverse * inverse;
    return positive * inverse;
}

OZMA_VECTORIZED float mean_root(std::span<const float> powers) {
    std::array<float, 16> sums{};
    std::size_t first = 0;
    for (; first + sums.size() <= powers.size(); first += sums.size())
#pragma GCC unroll 1
        for (std::size_t i = 0; i < sums.size(); ++i)
            sums[i] += quick_root(powers[first + i]);
    for (std::size_t i = 0; first + i < powers.size(); ++i)
        sums[i] += quick_root(powers[first + i]);
    return std::reduce(sums.begin(), sums.end()) / static_cast<float>(powers.size());
}

constexpr std::size_t most_short_bins = 2048;

// Short parts would leave vectors half empty, so all the roots are taken first.
OZMA_VECTORIZED void fill_mean_roots(std::span<const float> spectrum, std::span<float> means) {
    std::array<float, most_short_bins>
        roots; // NOLINT(cppcoreguidelines-pro-type-member-init): set as far as it is read
    for (std::size_t k = 0; k < spectrum.size(); ++k)
        roots[k] = quick_root(spectrum[k]);
    const auto bins = static_cast<std::uint32_t>(spectrum.size());
    const auto parts = static_cast<std::uint32_t>(means.size());
    for (std::uint32_t part = 0, first = 0, end = 0; part < parts; ++part, first = end) {
        end = (part + 1) * bins / parts;
        means[part] = std::reduce(&roots[first], roots.data() + end) / static_cast<float>(end - first);
    }
}

} // namespace

void add_part_amplitudes(std::span<const float> spectrum, std::size_t parts, std::vector<float>& amplitudes) {
    if (spectrum.size() <= most_short_bins) {
        amplitudes.resize(amplitudes.size() + parts);
        return fill_mean_roots(spectrum, std::span(amplitudes).last(parts));
    }
    for (std::size_t part = 0; part < parts; ++part)
        amplitudes.push_back(
            mean_root(spectrum.first((part + 1) * spectrum.size() / parts).subspan(part * spectrum.size() / parts)));
}

} // namespace ozma
