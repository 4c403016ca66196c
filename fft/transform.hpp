#pragma once

#include "fft/sample_format.hpp"

#include <cstddef>
#include <vector>

namespace ozma::fft {

inline constexpr std::size_t min_size = 2;
inline constexpr std::size_t max_size = std::size_t{1} << 24;

/// What to transform. The input is [frame][size][stream], with no gaps.
///
/// The forward transform is X[k] = sum of w[n] x[n] exp(-2 pi i n k / size). The inverse has the opposite sign.
/// Neither is scaled, and bins are in natural order.
struct Transform {
    std::size_t size = 0; ///< a power of two from min_size to max_size
    SampleFormat format = cf32;
    std::size_t streams = 1;
    std::vector<float> window{}; ///< w: `size` factors, or empty for none

    [[nodiscard]] std::size_t input_bytes(std::size_t frames) const { return format.bytes(frames * size * streams); }
};

/// A stretch of a spectrum: `bins` bins from `first_bin` on, wrapping round.
struct Band {
    std::size_t first_bin = 0;
    std::size_t bins = 0;
};

/// a / b, rounded up.
constexpr std::size_t divide_up(std::size_t a, std::size_t b) {
    return (a + b - 1) / b;
}

} // namespace ozma::fft
