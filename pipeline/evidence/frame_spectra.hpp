// What coherent dedispersion is made of: the spectra of frames of voltages, gains that make them white, and the filter.
#pragma once

#include "pipeline/backend/fftw.hpp"
#include "pipeline/evidence/excerpt.hpp"
#include "pipeline/evidence/traces.hpp"

namespace ozma::evidence {

/// A channel's band is made white in so many cells.
inline constexpr std::size_t shape_cells = 128;

/// Channels of one plane, which are read together.
using Channels = std::span<const pulse::Channel* const>;

/// The spectra of one frame of a plane, each in the order of its channel's bins. Each thread has its own.
class FrameSpectra {
public:
    FrameSpectra(const Sky& sky, std::size_t size);

    /// Of the plane that has this channel. A frame may reach beyond the run, where it is silent.
    void load(const pulse::Channel& channel, std::int64_t first_tick);
    /// Whether a tick of the frame was recorded.
    [[nodiscard]] bool has(std::size_t tick) const {
        return filled_.first <= tick && tick < filled_.end &&
               !excerpt_.is_lost((tick - filled_.first) * sky_.band.tick_samples());
    }

    void transform(const pulse::Channel& channel, std::size_t polarization);
    [[nodiscard]] std::complex<float> operator[](std::size_t bin) const {
        return spectrum_[(bin - zero_bin_) & (spectrum_.size() - 1)];
    }

    /// Fills `input` with the conjugates of the white and filtered bins from `first` on, so that a forward transform
    /// gives the samples' conjugates. Returns what brings their mean power to 1, or 0 if those bins are all left out.
    float conjugate_filtered(std::span<const float> gains, std::span<const std::complex<float>> filter,
                             std::size_t first, std::span<std::complex<float>> input) const;

private:
    const Sky& sky_;
    std::size_t size_;
    std::size_t zero_bin_;
    Excerpt excerpt_;
    Fftw<float> fftw_;
    IndexRange filled_;
    std::span<const std::complex<float>> spectrum_;
};

/// [channel][polarization][cell]: what brings a sample's power near these ticks to 1, or 0 where the band is masked or
/// silent.
std::vector<float> white_gains(const Sky& sky, Channels channels, IndexRange ticks);
inline constexpr std::size_t ticks_for_gains = 32768;

/// The middle of one of a channel's equal parts.
inline double part_hz(const pulse::Channel& channel, std::size_t part, std::size_t parts) {
    return channel.first_hz + channel.width_hz * (real(part) + 0.5) / real(parts);
}

/// Dedisperses each part of a channel to its own middle, which takes far less overlap than the whole sweep.
void make_filter(const pulse::Channel& channel, double dm, std::size_t parts, std::span<std::complex<float>> filter);

/// The ticks at each end of a frame that such a filter spoils, as a multiple of `parts`.
std::size_t guard_ticks(const Sky& sky, double dm, std::size_t parts);

/// For frames of `size` ticks.
std::uint64_t frame_bytes(const Sky& sky, std::size_t size);
inline constexpr double coherent_point_work = 25;

} // namespace ozma::evidence
