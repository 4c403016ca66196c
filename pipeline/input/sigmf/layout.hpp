// The key ozma:layout, which lets SigMF hold any recording of voltages.
//
// The data file is plain SigMF, which any program can read: each stream is one of its channels, in the order [channel]
// [polarization], and samples of under 8 bits take a signed byte each. The key has what SigMF cannot say: how the
// streams are grouped, their frequencies and sidebands, the samples' own bits and levels, and which were lost.
#pragma once

#include "pipeline/input/recording.hpp"

namespace ozma {

/// Of the SigMF extension `ozma`.
inline constexpr const char* sigmf_extension_version = "1.0.0";

/// The text of a .sigmf-meta file. Each gap is bytes of the channel group `buffer`, and they are in order of time.
std::string sigmf_metadata_with_layout(const RecordingInfo& info, std::span<const Gap> lost);

/// Moves samples between channel groups and a data file.
class SigmfInterleaver {
public:
    explicit SigmfInterleaver(const RecordingInfo& info);

    /// Of one sample of every stream, in the file.
    [[nodiscard]] std::size_t step_bytes() const { return channel_groups_ * group_bytes_; }
    /// `steps` is whole steps of the file, and `packed` the same samples of one channel group.
    void to_file(std::size_t channel_group, std::span<const std::byte> packed, std::span<std::byte> steps) const;
    void from_file(std::size_t channel_group, std::span<const std::byte> steps, std::span<std::byte> packed) const;

private:
    [[nodiscard]] unsigned shift_of(std::size_t bit) const;

    fft::SampleFormat format_;
    std::size_t channel_groups_;
    std::size_t group_bytes_; // of one step, in the file
    // For samples of under 8 bits.
    std::array<std::byte, 16> values_{}; // by code
    std::array<std::byte, 256> codes_{}; // by value
};

/// The recording as the key describes it, or as it is if the metadata have no such key. Throws InputError.
std::unique_ptr<Recording> with_sigmf_layout(std::unique_ptr<Recording> plain);

} // namespace ozma
