// The noise in each channel of some stored spectra.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace ozma::dispersed {

inline constexpr float missing = std::numeric_limits<float>::quiet_NaN();

/// `result` if `value` is finite, and otherwise 0. Comparing bits lets the compiler vectorise it.
inline float if_finite(float value, float result) {
    const std::int32_t mask = (std::bit_cast<std::int32_t>(value) & 0x7FFFFFFF) < 0x7F800000 ? -1 : 0;
    return std::bit_cast<float>(std::bit_cast<std::int32_t>(result) & mask);
}

/// Spectra as [sample][channel], which it does not own. A value that is not finite is blank.
struct SpectraView {
    float* values = nullptr;
    std::size_t pitch = 0;
    std::size_t samples = 0;
    std::size_t channels = 0;

    [[nodiscard]] float* at(std::size_t sample) const { return values + sample * pitch; }
};

inline constexpr std::size_t max_pieces = 15;

/// A channel is measured in equal pieces of time.
inline std::size_t pieces_in(std::size_t samples) {
    return std::clamp<std::size_t>(samples / 32, 1, max_pieces);
}

inline constexpr std::size_t piece_rows = 4;

/// For each piece, `piece_rows` rows of [channel]: its first value that is not blank, or 0; and the count, the sum and
/// the sum of squares of the values less that one, which keeps their precision.
std::vector<float> sum_pieces(const SpectraView& spectra);

struct ChannelNoise {
    float mean = 0;
    float deviation = 0; ///< 0 if the channel is left out
    float wander = 0;    ///< how much the mean usually varies over time, relative to what white noise gives
    float excursion = 0; ///< the same for the second farthest of its pieces, or for one at an end
    float farthest = 0;  ///< and for the farthest
    float count = 0;     ///< of the values that are neither blank nor in a constant piece
    bool bad = false;
};

/// Measures each channel's mean and deviation robustly, from what sum_pieces() gave.
std::vector<ChannelNoise> measure_channels(std::span<const float> sums, std::size_t channels);

/// A value is scaled by subtracting its channel's mean and multiplying by its gain. Blanks become 0.
struct Scaling {
    /// Gives the noise the variance `gamma_shape`.
    Scaling(std::span<const ChannelNoise> channels, float gamma_shape);

    std::vector<float> means;
    std::vector<float> gains; ///< 0 for a channel that is left out
};

} // namespace ozma::dispersed
