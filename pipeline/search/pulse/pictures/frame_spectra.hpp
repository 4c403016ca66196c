// Coherent dedispersion for pictures. Unlike the search's, it reads only the samples that are shown, masks no
// interference, and can cut a channel into parts, which a picture needs for its frequency axis.
#pragma once

#include "pipeline/compute/fftw.hpp"
#include "pipeline/pictures/excerpt.hpp"
#include "pipeline/search/pulse/pictures/traces.hpp"

namespace ozma::pictures {

/// A channel's bandpass is measured and flattened in this many cells.
inline constexpr std::size_t bandpass_cells = 128;

/// Channels of one channel group, which are read together.
using Channels = std::span<const dispersed::Channel* const>;

/// The spectra of one frame of a channel group, each in the order of its channel's bins. Each thread has its own.
class FrameSpectra {
public:
    FrameSpectra(const PulseRun& pulse_run, std::size_t size);

    /// Reads a frame of the channel group that holds this channel. Samples outside the run are zero.
    void load(const dispersed::Channel& channel, std::int64_t first_sample);
    /// Whether a sample of the frame was recorded.
    [[nodiscard]] bool has(std::size_t sample) const {
        return filled_.first <= sample && sample < filled_.end &&
               !excerpt_.is_lost((sample - filled_.first) * pulse_run_.band.values_per_sample());
    }

    void transform(const dispersed::Channel& channel, std::size_t polarization);
    [[nodiscard]] std::complex<float> operator[](std::size_t bin) const {
        return spectrum_[(bin - zero_bin_) & (spectrum_.size() - 1)];
    }

    /// Fills `input` with the conjugates of the whitened and filtered bins from `first` on, so that a forward transform
    /// gives the samples' conjugates. Returns the factor that brings their mean power to 1, or 0 if all those bins are
    /// left out.
    float conjugate_filtered(std::span<const float> gains, std::span<const std::complex<float>> filter,
                             std::size_t first, std::span<std::complex<float>> input) const;

private:
    const PulseRun& pulse_run_;
    std::size_t size_;
    std::size_t zero_bin_;
    Excerpt excerpt_;
    Fftw<float> fftw_;
    IndexRange filled_;
    std::span<const std::complex<float>> spectrum_;
};

/// [channel][polarization][cell]: the gains that whiten the noise near `samples` to a power of 1. They are 0 where the
/// band is masked or silent.
std::vector<float> whitening_gains(const PulseRun& pulse_run, Channels channels, IndexRange samples);
inline constexpr std::size_t samples_for_gains = 32768;

/// The middle of one of a channel's equal parts.
inline double part_hz(const dispersed::Channel& channel, std::size_t part, std::size_t parts) {
    return channel.hz_at((to_double(part) + 0.5) / to_double(parts));
}

/// Dedisperses each part of a channel to its own middle, which takes far less overlap than the whole sweep.
void make_filter(const dispersed::Channel& channel, double dm, std::size_t parts,
                 std::span<std::complex<float>> filter);

/// The samples at each end of a frame that such a filter spoils, as a multiple of `parts`.
std::size_t guard_samples(const PulseRun& pulse_run, double dm, std::size_t parts);

/// The memory that one thread takes for frames of `size` samples.
std::uint64_t frame_bytes(const PulseRun& pulse_run, std::size_t size);
inline constexpr double coherent_point_work = 25;

} // namespace ozma::pictures
