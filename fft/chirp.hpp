#pragma once

#include <cmath>
#include <cstdint>

namespace ozma::fft {

/// The factor exp(2 pi i (frequency n + bend n^2) / 2^64) for sample n. kernels/chirp.cl has the same layout.
struct Chirp {
    std::uint64_t frequency = 0;
    std::uint64_t bend = 0;

    /// In turns / 2^64.
    [[nodiscard]] constexpr std::uint64_t phase(std::uint64_t n) const { return (frequency + bend * n) * n; }
};

/// The chirp that moves a drifting tone to frequency 0. The tone starts at `cycles_per_sample`, and its frequency rises
/// by `drift` cycles per sample with each sample.
inline Chirp dechirp(double drift, double cycles_per_sample = 0) {
    // The fraction is taken toward zero, so that a small number keeps all its digits.
    const auto negated_fraction = [](double turns) {
        const auto size = static_cast<std::uint64_t>(std::ldexp(std::fmod(std::abs(turns), 1.0), 64));
        return turns < 0 ? size : 0 - size;
    };
    return {negated_fraction(cycles_per_sample), negated_fraction(drift / 2)};
}

} // namespace ozma::fft
