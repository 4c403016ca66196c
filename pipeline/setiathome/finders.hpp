// The five finders, which search one pair's power spectra on the host. Two look along a spectrum. The other three look
// down one bin, at what SETI@home calls its power over time (PoT):
//
//                bin ->
//       frame    . . . . . | . . .
//         |      ----------+------   one spectrum: spikes, autocorrelations
//         v      . . . . . | . . .
//                          one bin: Gaussians (all frames), triplets and pulses (a segment at a time)
//
// A finder fills in a signal's own measurements, its bin and its time; Unit::locate() adds the rest. It stops once it
// has reported the unit's max_signals, which is as many as a result can hold.
#pragma once

#include "pipeline/compute/fftw.hpp"
#include "pipeline/setiathome/table.hpp"

#include <bit>

namespace ozma::multibeam {

/// One pair's power spectra.
struct Powers {
    const Unit& unit;
    const Length& length;
    std::span<const float> values; ///< [frame][bin]

    [[nodiscard]] std::span<const float> frame(std::size_t index) const {
        return values.subspan(index * length.bins, length.bins);
    }
    /// The time at the middle of a frame, whose number may be fractional.
    [[nodiscard]] double time_s(double frame) const { return (frame + 0.5) * length.frame_s; }
};

/// The highest of some non-negative floats, or 0 if there are none. Such floats order as their bits do, and comparing
/// integers lets the compiler vectorise the loop.
inline float highest(std::span<const float> values) {
    std::int32_t bits = 0;
    for (const float value : values)
        bits = std::max(bits, std::bit_cast<std::int32_t>(value));
    return std::bit_cast<float>(bits);
}

/// `weights` are the frame_weights().
SignalSet find_spikes(const Powers& powers, std::span<const float> weights);

class AutocorrelationFinder {
public:
    AutocorrelationFinder(std::size_t bins, FftwEffort effort);

    SignalSet find(const Powers& powers);

private:
    Fftw<float> fftw_;
    std::vector<std::complex<float>> twiddles_; // [delay]
    std::vector<float> squares_;                // [delay]
};

/// The rise and fall of a source that crosses the beam, in points of a bin's power over time.
struct Beam {
    explicit Beam(const Unit& unit);

    [[nodiscard]] double shape(double distance) const;
    /// How much better the beam fits than a constant does, on the scale of Signal::score.
    [[nodiscard]] double score(double chisqr, double null_chisqr) const;
    /// An upper bound on score(), which is much quicker to compute.
    [[nodiscard]] double score_bound(double chisqr, double null_chisqr) const;

    std::size_t points;
    double sigma;
    double sharpness; ///< the shape is exp(-sharpness distance^2)
    std::size_t half_width;
    std::size_t margin; ///< no centre is tried nearer than this to either end of the profile
    double score_offset = 0;
};

SignalSet find_gaussians(const Powers& powers);

SignalSet find_triplets(const Powers& powers);

/// Searches the bins from `first_bin` up to `end_bin`. Their number must be a power of two.
SignalSet find_pulses(const Powers& powers, std::size_t first_bin, std::size_t end_bin);

} // namespace ozma::multibeam
