#pragma once

#include "pipeline/search/peaks/peak_judge.hpp"
#include "pipeline/search/peaks/wide_lines.hpp"
#include "pipeline/stages/noise/baseline.hpp"

#include <cstdint>

namespace ozma::peaks {

/// A bin with a larger fraction of blanks is dead.
inline constexpr float most_blank = 0.75F;

struct Line {
    std::size_t bin = 0; ///< its strongest, or the middle one if it has many
    double power = 0;
    double sigma = 0;
    IndexRange half_power{};
    IndexRange hill{};      ///< the same with what it stands on, if that is over half of its height
    IndexRange body{};      ///< the bins that are not much weaker
    double body_excess = 0; ///< their powers above the noise, summed
    bool is_summed = false;
    bool is_narrow = false; ///< no wider than the window can make a tone, though it may stand on a wider line
    bool is_tone = false;   ///< narrow, and far above whatever it stands on
};

/// One subband's spectrum over the whole recording, with its polarizations brought to one level and averaged.
class MeanSpectrum {
public:
    /// sums: [polarization][bin], over `spectra` spectra, at least one. If those had unequal weights, `worth` has for
    /// each of the BandParts the fraction of them that would scatter as much.
    MeanSpectrum(const PeakRules& rules, std::span<const double> sums, std::uint64_t spectra,
                 std::span<const double> worth = {});

    [[nodiscard]] bool silent() const { return live_polarizations_ == 0; }

    /// Of all widths, by rising bin. `blank` is empty, or has the fraction of each bin's values that were filled in.
    [[nodiscard]] std::vector<Line> find_lines(std::span<const float> blank = {}) const;
    /// What a line must exceed in the middle of every `step_bins`, as a mean of the sums over all polarizations. It
    /// is drawn over the baseline of `shown`, which is this spectrum or the same one without weights.
    [[nodiscard]] std::vector<float> thresholds(std::size_t step_bins, const MeanSpectrum& shown) const;

    [[nodiscard]] double level_at(std::size_t bin) const { return level_[bin]; }
    /// Over the noise.
    [[nodiscard]] double power_at(std::size_t bin) const { return silent() ? 0 : power_[bin] / noise_under(bin); }
    /// The log of the chance that noise gives as much power as `bin` has.
    [[nodiscard]] double log_chance_at(std::size_t bin) const;
    /// How one spectrum scatters about this baseline.
    [[nodiscard]] Noise single_spectrum_noise() const {
        return {live_polarizations_ * rules_.gamma_shape, noise_.level_shape};
    }

private:
    [[nodiscard]] Noise noise_at(std::size_t bin) const;
    [[nodiscard]] double noise_under(std::size_t bin) const;
    [[nodiscard]] SpectrumView view() const;
    [[nodiscard]] PeakJudge judge_at(std::size_t bin) const;
    [[nodiscard]] double level_beside(std::size_t bin, double distance) const;
    [[nodiscard]] std::optional<Line> peak_at(std::size_t bin) const;
    [[nodiscard]] std::vector<Line> find_peaks() const;
    [[nodiscard]] bool is_hump(const Line& peak) const;
    [[nodiscard]] bool is_gap_between_notches(const Line& line) const;
    [[nodiscard]] bool is_foot_of(const Line& carrier, const Line& wide) const;
    [[nodiscard]] bool is_skirt(const WideLine& line, std::span<const float> rest, std::span<const Line> peaks) const;
    [[nodiscard]] std::vector<Line> find_summed_lines(std::span<const Line> peaks, std::span<const float> blank) const;
    [[nodiscard]] std::vector<double> measure_scatter(std::span<const double> worth) const;
    void set_limits(std::span<const double> worth);

    PeakRules rules_;
    double live_polarizations_ = 0;
    std::vector<Baseline> baselines_; // of the means, one for each polarization
    Noise noise_{0, 0};
    std::vector<float> power_;
    std::vector<float> level_;
    std::size_t segment_bins_ = 0;
    std::vector<double> shape_fractions_; // [segment]: its gamma shape over that of so many equal spectra
    std::vector<double> limits_;          // [segment]: the least power of a line, over the level
};

} // namespace ozma::peaks
