// The arithmetic on every value of a chunk of stored spectra, which the host or a device does. It yields small
// summaries, and spectra_chunk.cpp judges those and decides what to call next.
//
//     packed bytes -> values [sample][channel] -- write --> power [channel][sample], for the dedisperser
//                       |                  ^
//           sum_pieces, sum_differences,   rescale, subtract
//           survey, project                |
//                       +----> judgement --+
#pragma once

#include "pipeline/stages/condition/channel_noise.hpp"
#include "pipeline/stages/dm_plan/chunk.hpp"
#include "pipeline/stream/consumer.hpp"

namespace ozma::dispersed {

/// Where the band's channels lie in a slice, and how they are stored.
struct SliceLayout {
    struct Place {
        std::size_t lane = 0;
        std::size_t bin = 0;
    };

    fft::SampleFormat format;
    std::size_t bins = 0;        ///< in a lane's spectrum
    std::vector<Place> places{}; ///< [channel]
    bool zero_is_missing = false;
    std::size_t most_samples = 0;  ///< in a slice
    std::size_t chunk_samples = 0; ///< from one channel's power to the next

    /// Cuts the band into ranges of channels that lie side by side in one lane, in either direction.
    [[nodiscard]] std::vector<IndexRange> neighbours() const;
    /// Whether the slice holds floats in the band's order, so that the host needs no copy of them.
    [[nodiscard]] bool is_worked_in_place() const;
};

/// A rectangle of values, and what to multiply them by. A factor of NaN blanks them.
struct Patch {
    IndexRange samples;
    IndexRange channels;
    float factor = missing;
};

// Allan variances compare neighbouring blocks, whose length doubles from one scale to the next.
inline constexpr std::size_t allan_block = 4;
inline constexpr std::size_t fewest_allan_pairs = 8;
/// Differences are clipped at so many standard deviations, so that a few bright pulses count for little.
inline constexpr float allan_clip = 4;

inline std::size_t allan_scales(std::size_t samples) {
    return static_cast<std::size_t>(std::bit_width(samples / allan_block / (2 * fewest_allan_pairs)));
}

// The scatter is measured in blocks of spectra, and in parts of the band.
inline constexpr std::size_t loudness_block = 16;
inline constexpr std::size_t max_loudness_parts = 8;

/// One of `parts` nearly equal ranges of channels.
inline IndexRange part_of_band(std::size_t channels, std::size_t part, std::size_t parts) {
    return {channels * part / parts, channels * (part + 1) / parts};
}

class SpectraValues {
public:
    /// It lasts until the next call.
    using Summary = std::span<const float>;

    SpectraValues() = default;
    SpectraValues(const SpectraValues&) = delete;
    SpectraValues& operator=(const SpectraValues&) = delete;
    virtual ~SpectraValues() = default;

    /// Unpacks a slice, whose bytes may be overwritten and must last until write(). Blanks become NaN.
    virtual void load(SliceBytes& bytes, std::size_t samples) = 0;

    /// As sum_pieces() in channel_noise.hpp.
    virtual Summary sum_pieces(IndexRange samples) = 0;
    /// [scale][channel]: the sum of the clipped sizes of the differences within pairs of blocks, in standard deviations
    /// of white noise. A pair with a blank adds nothing.
    virtual Summary sum_differences(const Scaling& scaling) = 0;
    /// First [strip][sample]: the sum of the scaled values. Then [block][part], three sums each: the squared changes
    /// from one spectrum to the next, the squares of the values below the mean, and how many changes there are.
    virtual Summary survey(const Scaling& scaling) = 0;
    /// Two rows of [channel]: the product of the scaled values, clamped to `most`, with a signal; and the signal's with
    /// itself, where there are values.
    virtual Summary project(const Scaling& scaling, std::span<const float> signal, float most) = 0;

    /// Each channel loses its amount of the signal.
    virtual void subtract(std::span<const float> amounts, std::span<const float> signal) = 0;
    /// Scales the values in the patches, multiplies them by their patch's factor, and adds `levels`. Channels whose
    /// gain is 0 stay as they are. Only patches that blank may overlap.
    virtual void rescale(std::span<const Patch> patches, const Scaling& scaling, std::span<const float> levels) = 0;

    /// Makes the chunk's power from the scaled values, from sample `first` on.
    virtual void write(const Scaling& scaling, std::size_t first, Chunk& chunk) = 0;
};

// These keep a reference to the layout. A thread needs values of its own.

std::unique_ptr<SpectraValues> make_host_values(const SliceLayout& layout);
/// For slices that come in this buffer, and a band of at least max_strips channels.
std::unique_ptr<SpectraValues> make_device_values(fft::Device& device, const SliceLayout& layout,
                                                  const SampleBuffer& buffer);

/// Has the host repeat every call of a device's values, to which it keeps a reference. A call throws MismatchError if
/// they differ. The chunk gets the power of both.
std::unique_ptr<SpectraValues> with_checks(SpectraValues& device, const SliceLayout& layout);

/// A known-answer test: makes every call on made-up spectra, and throws MismatchError unless the host agrees.
void test_conditioning_kernels(const Backend& backend, const fft::SampleFormat& format);

} // namespace ozma::dispersed
