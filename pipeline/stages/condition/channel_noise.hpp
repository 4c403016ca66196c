// The noise in each channel of some stored spectra.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace ozma::dispersed {

inline constexpr float missing = std::numeric_limits<float>::quiet_NaN();

/// All ones if a value is data. It goes by the bits, since that is vectorised.
inline std::int32_t mask_of(float value, float blank) {
    const std::int32_t size = std::bit_cast<std::int32_t>(value) & 0x7FFFFFFF;
    return (size < 0x7F800000 ? -1 : 0) & (size != std::bit_cast<std::int32_t>(blank) ? -1 : 0);
}

/// [sample][channel], in someone else's memory.
struct SpectraView {
    float* values = nullptr;
    std::size_t pitch = 0;
    std::size_t samples = 0;
    std::size_t channels = 0;
    float blank = missing; ///< marks a lack of data, as all that is not finite does

    [[nodiscard]] float* at(std::size_t sample) const { return values + sample * pitch; }
};

struct ChannelNoise {
    float mean = 0;
    float deviation = 0; ///< 0 if the channel is left out
    float wander = 0;    ///< of its pieces' means, over what noise gives
    bool bad = false;
};

/// `earlier` is a measure of nearly the same values, or empty.
std::vector<ChannelNoise> measure_channels(const SpectraView& spectra, std::span<const ChannelNoise> earlier);

/// Those that scatter or wander far more than their neighbours, over so many samples.
void drop_bad_channels(std::vector<ChannelNoise>& channels, std::size_t samples);

/// Takes each channel's mean off, and gives its noise the variance `gamma_shape`. Blanks become 0.
struct Scaling {
    Scaling(std::span<const ChannelNoise> channels, float gamma_shape, float its_blank);

    /// To one spectrum.
    void apply(const float* values, float* scaled) const;

    float blank;
    std::vector<float> means;
    std::vector<float> gains; ///< 0 for a channel that is left out
};

} // namespace ozma::dispersed
