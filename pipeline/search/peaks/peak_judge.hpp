#pragma once

#include "pipeline/core/statistics.hpp"
#include "pipeline/stream/selection.hpp"

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace ozma::peaks {

/// The parameters and thresholds of one peaks search.
struct PeakRules {
    std::size_t bins = 0;
    std::size_t polarizations = 1;
    bool complex = true;
    double gamma_shape = 1;    ///< powers summed in one bin of one polarization's spectrum: more, if it was stored
    double bins_per_value = 1; ///< see window.hpp
    /// The log of the chance that noise passes one trial. A recording of one spectrum has no spikes, only lines.
    std::optional<double> spike_log_chance;
    double line_log_chance = 0;
    double wide_log_false_alarms = -10; ///< of lines that show when bins are summed, in one subband
};

/// The most of its amplitude that a burst of a tone leaks into a bin that is `distance` bins from its peak.
double tone_leak(double distance, double fft_size, double bins_per_value);

/// A spectrum and its baseline.
struct SpectrumView {
    std::span<const float> power;
    std::span<const float> level;
    std::size_t block_bins = 0; ///< the finest scale that the level follows
    bool circular = true;       ///< the band's ends are neighbours, as they are for complex samples
    double bins_per_value = 1;

    [[nodiscard]] bool is_local_maximum(std::size_t bin) const;
    /// How many of the bins have over `ratio` times their level.
    [[nodiscard]] std::size_t count_over(IndexRange bins, float ratio) const;
};

/// Decides whether a high bin is a signal of its own, or only part of something else: a strong tone's skirt, a
/// broadband burst, or a step in the band's shape.
class PeakJudge {
public:
    static constexpr std::size_t most_lone_tone_bins = 256;
    /// has_quiet_sides() looks no further from a bin than this, and stands_out() than `side_reach` times its widest
    /// gap.
    static constexpr std::size_t quiet_reach = 1024;
    static constexpr std::size_t side_reach = 4;

    /// `log_chance` is the log of the false-alarm chance of one trial.
    PeakJudge(SpectrumView spectrum, Noise noise, double log_chance);

    /// Whether no signal has lifted the baseline here, and the bins around lie on it, so that the baseline is all that
    /// `bin` has to exceed.
    [[nodiscard]] bool has_quiet_sides(std::size_t bin) const;

    /// Whether `bin` is significant against the higher of its two sides, at some distance within which no bin is
    /// stronger. Of a signal that is several bins wide, only the strongest bin passes.
    /// The sides start at most `widest_gap` bins away.
    [[nodiscard]] bool stands_out(std::size_t bin, std::size_t widest_gap = 1024) const;

    [[nodiscard]] bool is_strongest_within(std::size_t bin, std::size_t reach) const;

    /// Whether the whole spectrum is its usual power and the skirt of one tone at `bin`. A small spectrum has no bins
    /// beyond a bright tone's skirt, so the two other tests fail there. `usual` is [bin], over the level.
    [[nodiscard]] bool is_lone_tone(std::size_t bin, std::span<const float> usual) const;

    /// Whether some bins are only the band showing between two notches: they lie in a dip, reach no higher than the
    /// band on either side of it, and are not far narrower than the notches or else just as high as the band. `top` is
    /// the mean of `top_bins` of them, and `foot` the level that it was measured against.
    [[nodiscard]] bool is_gap_between_notches(IndexRange bins, double top, std::size_t top_bins, double foot) const;

private:
    [[nodiscard]] std::optional<std::size_t> neighbour(std::size_t bin, std::ptrdiff_t offset, bool wrap) const;
    [[nodiscard]] bool is_raised(IndexRange side) const;
    [[nodiscard]] double log_chance_over_sides(std::size_t bin, std::size_t gap) const;
    [[nodiscard]] double level_shape(std::size_t bins) const;

    SpectrumView spectrum_;
    Noise noise_;
    double log_chance_;
    MedianLevel by_median_;
    double median_of_noise_; // over its level
};

} // namespace ozma::peaks
