#pragma once

#include "pipeline/stream/axes.hpp"

namespace ozma::dispersed {

/// A channel of voltages, or one bin of stored spectra.
struct Channel {
    std::size_t subband = 0;
    std::size_t bin = 0; ///< of stored spectra
    double first_hz = 0; ///< the edge where its bins start
    double width_hz = 0; ///< negative where the frequency falls from there
    double sweep = 0;    ///< across it, at DM 1
    double delay = 0;    ///< of the middle of that sweep after the middle of the band's, at DM 1

    /// Where a pulse is in the middle of the channel's sweep.
    [[nodiscard]] double middle_hz() const;
};

/// What is selected of one run. The pulse search counts time in samples from the run's start: a sample is a stored
/// spectrum, a complex sample or two real ones. A pulse's time is the middle of its sweep.
struct Band {
    /// Throws InputError unless the sky frequencies are known and above zero.
    Band(const Axes& axes, const Axes::Run& run);
    Band() = default;

    std::vector<Channel> channels; ///< from the top down
    std::size_t polarizations = 1;
    bool stored = false;
    fft::SampleFormat format = fft::cf32;
    double fraction_below_zero = 0; ///< of a channel's bins, which an FFT leaves at its end
    double sample_s = 1;
    std::uint64_t samples = 0;
    double top_hz = 0;
    double sweep = 0; ///< at DM 1

    /// Sets all sweeps and delays from the channels' frequencies.
    void arrange();
    /// How far through its channel's band a bin of an FFT with so many `bins` lies.
    [[nodiscard]] double fraction_at(std::size_t bin, std::size_t bins) const;
    /// From edge to edge of some neighbouring channels.
    [[nodiscard]] Interval frequencies_of(IndexRange some) const;
    [[nodiscard]] std::size_t values_per_sample() const { return stored ? 1 : 2 / format.parts(); }
    [[nodiscard]] std::size_t streams() const { return channels.size() * polarizations; }
};

} // namespace ozma::dispersed
