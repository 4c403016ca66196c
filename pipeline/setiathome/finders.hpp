// The five searches of one pair, on the host. Each fills in a signal's own measures, its bin and its time. Each stops
// once it has reported the unit's max_signals, which is as many as a result can hold.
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
    /// Of the middle of a frame, which may be a fraction.
    [[nodiscard]] double time_s(double frame) const { return (frame + 0.5) * length.frame_s; }
};

/// The highest of values that are not negative, or 0. Their bits order as they do, and compare in vectors.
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
    std::vector<std::complex<float>> turns_; // [delay]
    std::vector<float> squares_;             // [delay]
};

/// The rise and fall of a source that crosses the beam, in points of a bin's power over time.
struct Beam {
    explicit Beam(const Unit& unit);

    [[nodiscard]] double shape(double distance) const;
    /// How much better the beam fits than a constant does, on the scale of Signal::score.
    [[nodiscard]] double score(double chisqr, double null_chisqr) const;
    /// No less than that, and much quicker.
    [[nodiscard]] double score_bound(double chisqr, double null_chisqr) const;

    std::size_t points;
    double sigma;
    double sharpness; ///< the shape is exp(-sharpness distance^2)
    std::size_t half_width;
    std::size_t margin; ///< no centre is nearer to an end
    double score_offset = 0;
};

SignalSet find_gaussians(const Powers& powers);

SignalSet find_triplets(const Powers& powers);

/// Searches the bins from `first_bin` up to `end_bin`, which are a power of two apart.
SignalSet find_pulses(const Powers& powers, std::size_t first_bin, std::size_t end_bin);

} // namespace ozma::multibeam
