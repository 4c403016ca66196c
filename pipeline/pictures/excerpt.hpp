#pragma once

#include "pipeline/core/number.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/pictures/context.hpp"

#include <complex>

namespace ozma::pictures {

/// Any stretch of one channel group of a recording, as floats. Each thread has its own.
class Excerpt {
public:
    /// Lost samples are detected in frames of `frame_samples`.
    Excerpt(const PictureContext& context, std::size_t frame_samples);

    /// The samples must be in the recording.
    void load(std::size_t channel_group, std::uint64_t first_sample, std::size_t count);

    /// The functions below count samples from the `first_sample` that was loaded.
    [[nodiscard]] bool is_lost(std::size_t sample) const { return lost_[(skipped_ + sample) / frame_samples_]; }
    [[nodiscard]] bool is_whole() const { return std::ranges::count(lost_, true) == 0; }
    /// Unpacks one of the channel group's streams. Real samples get an imaginary part of 0, and lost ones are 0.
    void voltages(std::size_t stream, std::size_t first, std::span<std::complex<float>> samples);
    /// One stored spectrum, with the noise's offset added and NaN for blanks.
    std::span<const float> spectrum(std::size_t sample) { return spectrum(sample, {0, info_.spectra->bins}); }
    /// Some of its bins.
    std::span<const float> spectrum(std::size_t sample, IndexRange bins);

private:
    const PictureContext& context_;
    std::unique_ptr<Recording> packed_; // stored spectra as their integers, which are quicker to read than floats
    const Recording& source_;
    const RecordingInfo& info_;
    Unpacker unpacker_;
    std::size_t frame_samples_;
    std::size_t skipped_ = 0; // at the start of the bytes
    std::vector<std::byte> bytes_;
    std::vector<bool> lost_;
    std::vector<float> floats_;
};

inline std::span<float> parts_of(std::span<std::complex<float>> samples) {
    return {reinterpret_cast<float*>(samples.data()), 2 * samples.size()};
}

inline std::span<std::complex<float>> samples_of(std::span<float> parts) {
    return {reinterpret_cast<std::complex<float>*>(parts.data()), parts.size() / 2};
}

} // namespace ozma::pictures
