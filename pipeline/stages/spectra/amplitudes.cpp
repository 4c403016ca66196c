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

} // namespace

void add_part_amplitudes(std::span<const float> spectrum, std::size_t parts, std::vector<float>& amplitudes) {
    for (std::size_t part = 0; part < parts; ++part)
        amplitudes.push_back(
            mean_root(spectrum.first((part + 1) * spectrum.size() / parts).subspan(part * spectrum.size() / parts)));
}

} // namespace ozma
