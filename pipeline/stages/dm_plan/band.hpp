#pragma once

#include "pipeline/core/dispersion.hpp"
#include "pipeline/stream/axes.hpp"

#include <cmath>

namespace ozma::dispersed {

/// A channel of voltages, or one bin of stored spectra.
struct Channel {
    std::size_t subband = 0;
    std::size_t bin = 0; ///< its place in a stored spectrum
    double first_hz = 0; ///< the edge where its bins start
    double width_hz = 0; ///< negative where the frequency falls from there
    double sweep = 0;    ///< samples that a pulse of DM 1 takes to cross the channel
    double delay = 0;    ///< samples from the middle of the band's sweep to the middle of this one, at DM 1

    /// The frequency that a pulse has reached halfway through its sweep across the channel.
    [[nodiscard]] double middle_hz() const;
    /// The frequency at a fraction of the way through the channel's bins.
    [[nodiscard]] double hz_at(double fraction) const { return first_hz + fraction * width_hz; }
    /// The coherent filter's phase there, in turns. It undoes DM 1, and leaves a pulse at its time at `reference_hz`.
    [[nodiscard]] double filter_turns(double fraction, double reference_hz) const {
        return std::copysign(dispersion_turns(hz_at(fraction), reference_hz), -width_hz);
    }
};

/// The selected channels of one run. The pulse search counts time in samples from the run's start: a sample is a stored
/// spectrum, a complex sample or two real ones. A pulse's time is the middle of its sweep.
struct Band {
    /// Throws InputError unless the sky frequencies are known and above zero.
    Band(const Axes& axes, const Axes::Run& run);
    Band() = default;

    std::vector<Channel> channels; ///< from the highest frequency down
    std::size_t polarizations = 1;
    bool stored = false;
    fft::SampleFormat format = fft::cf32;
    double fraction_below_zero = 0; ///< of a channel's bins: those at negative baseband frequencies
    double sample_s = 1;
    std::uint64_t samples = 0;
    double top_hz = 0;
    double sweep = 0; ///< samples that a pulse of DM 1 takes to cross the band

    /// Sorts the channels, and sets all sweeps and delays from their frequencies.
    void arrange();
    /// How far through its channel's band a bin of an FFT with so many `bins` lies.
    [[nodiscard]] double fraction_at(std::size_t bin, std::size_t bins) const;
    /// The frequencies that some neighbouring channels span, from edge to edge.
    [[nodiscard]] Interval frequencies_of(IndexRange some) const;
    [[nodiscard]] std::size_t values_per_sample() const { return stored ? 1 : 2 / format.parts(); }
    [[nodiscard]] std::size_t streams() const { return channels.size() * polarizations; }
};

} // namespace ozma::dispersed
