// IEEE 754's 16-bit floats, without infinities or subnormal numbers. They hold 3 digits, from 6e-5 to 65504.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace ozma {

inline constexpr std::int32_t half_bias_bits = (127 - 15) << 23; // between the two exponents, in a float's bits

/// Larger numbers, and NaN, become the largest. Smaller ones become 0.
inline std::uint16_t to_half(float value) {
    const auto bits = std::bit_cast<std::int32_t>(value);
    const std::int32_t size = std::min(((bits & 0x7FFFFFFF) - half_bias_bits + 0x1000) >> 13, 0x7BFF);
    return static_cast<std::uint16_t>(size < 0x400 ? 0 : (bits >> 16 & 0x8000) | size);
}

inline float from_half(std::uint16_t half) {
    const std::uint32_t size = ((half & 0x7FFFU) << 13) + half_bias_bits;
    return std::bit_cast<float>((half & 0x8000U) << 16 | (half == 0 ? 0 : size));
}

} // namespace ozma
