// The noise in each channel of some stored spectra.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace ozma::dispersed {

inline constexpr float missing = std::numeric_limits<float>::quiet_NaN();

/// All ones if a value is data, and 0 if it is blank or not finite. Comparing bits lets the compiler vectorise it.
inline std::int32_t mask_of(float value, float blank) {
    const std::int32_t size = std::bit_cast<std::int32_t>(value) & 0x7FFFFFFF;
    return (size < 0x7F800000 ? -1 : 0) & (size != std::bit_cast<std::int32_t>(blank) ? -1 : 0);
}

/// Spectra as [sample][channel]. It does not own them.
struct SpectraView {
    float* values = nullptr;
    std::size_t pitch = 0;
    std::size_t samples = 0;
    std::size_t channels = 0;
    float blank = missing; ///< the value that marks missing data; values that are not finite do too

    [[nodiscard]] float* at(std::size_t sample) const { return values + sample * pitch; }
};

struct ChannelNoise {
    float mean = 0;
    float deviation = 0; ///< 0 if the channel is left out
    float wander = 0;    ///< how much the mean usually varies over time, relative to what white noise gives
    float excursion = 0; ///< the same for the second farthest of its stretches, or for one at an end
    float farthest = 0;  ///< and for the farthest
    float count = 0;     ///< of the values that are neither blank nor in a constant stretch
    bool bad = false;
};

/// Measures each channel's mean and deviation robustly. `earlier` is empty, or a result for nearly the same values,
/// whose bad channels stay bad.
std::vector<ChannelNoise> measure_channels(const SpectraView& spectra, std::span<const ChannelNoise> earlier);

/// Subtracts each channel's mean, and scales its noise to the variance `gamma_shape`. Blanks become 0.
struct Scaling {
    Scaling(std::span<const ChannelNoise> channels, float gamma_shape, float its_blank);

    /// Scales one spectrum.
    void apply(const float* values, float* scaled) const;

    float blank;
    std::vector<float> means;
    std::vector<float> gains; ///< 0 for a channel that is left out
};

} // namespace ozma::dispersed
