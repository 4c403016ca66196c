#pragma once

#include <array>
#include <cstddef>

namespace ozma::fft {

/// How samples are stored. A complex sample is its real part, then its imaginary part; words are little-endian.
/// A stored code stands for (code - zero) * scale, except that a two-bit code stands for levels[code].
struct SampleFormat {
    unsigned bits = 32; ///< of one part: 1, 2, 4, 8, 16, or 32 for a float
    bool complex = true;
    bool is_signed = false;       ///< codes are two's complement
    bool high_bits_first = false; ///< fields smaller than a byte fill it from the top
    float zero = 0;
    float scale = 1;
    std::array<float, 4> levels{};

    [[nodiscard]] constexpr std::size_t parts() const { return complex ? 2 : 1; }
    [[nodiscard]] constexpr std::size_t sample_bits() const { return bits * parts(); }
    [[nodiscard]] constexpr std::size_t bytes(std::size_t samples) const { return (samples * sample_bits() + 7) / 8; }

    bool operator==(const SampleFormat&) const = default;
};

inline constexpr SampleFormat cf32{};
inline constexpr SampleFormat rf32{.complex = false};
inline constexpr SampleFormat cs16{.bits = 16, .is_signed = true};
inline constexpr SampleFormat cs8{.bits = 8, .is_signed = true};
inline constexpr SampleFormat cu8{.bits = 8, .zero = 127.5F};
/// +-1 +-i: four samples a byte from the low bits up, 1 for +1.
inline constexpr SampleFormat cs1{.bits = 1, .zero = 0.5F, .scale = 2};

/// Two-bit samples whose codes stand for -outer, -1, +1, +outer.
constexpr SampleFormat four_levels(float outer) {
    return {.bits = 2, .levels = {-outer, -1, 1, outer}};
}

} // namespace ozma::fft
