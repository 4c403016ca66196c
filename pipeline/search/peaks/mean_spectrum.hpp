#pragma once

#include "pipeline/search/peaks/peak_judge.hpp"
#include "pipeline/stages/noise/baseline.hpp"

#include <cstdint>

namespace ozma::peaks {

/// One subband's spectrum over the whole recording, with its polarizations brought to one level and averaged. It
/// knows its noise, and so what a line must exceed.
class MeanSpectrum {
public:
    /// means: [polarization][bin], over `spectra` spectra, at least one. If those had unequal weights, `worth` has for
    /// each of the BandParts the fraction of them that would scatter as much. It may keep a reference to the means.
    MeanSpectrum(const PeakRules& rules, std::span<const float> means, std::uint64_t spectra,
                 std::span<const double> worth = {});
    MeanSpectrum(const MeanSpectrum&) = delete;
    MeanSpectrum& operator=(const MeanSpectrum&) = delete;

    [[nodiscard]] bool silent() const { return live_polarizations_ == 0; }
    [[nodiscard]] const PeakRules& rules() const { return rules_; }
    [[nodiscard]] SpectrumView view() const;

    /// How the spectrum scatters at `bin`, and the highest shape that this has anywhere.
    [[nodiscard]] Noise noise_at(std::size_t bin) const;
    [[nodiscard]] double most_gamma_shape() const;
    /// The level to state a signal's power against.
    [[nodiscard]] double noise_under(std::size_t bin) const;
    /// Below this lie rounding errors.
    [[nodiscard]] float floor() const;

    /// The local maxima that are high enough for a line, rising.
    [[nodiscard]] std::vector<std::size_t> peaks_over_limit() const;
    /// What a line must exceed in the middle of every `step_bins`, as a sum of the means of all polarizations. It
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
    [[nodiscard]] std::vector<double> measure_scatter(std::span<const double> worth) const;
    void average(std::span<const float> means);
    void set_limits(std::span<const double> worth);

    PeakRules rules_;
    double live_polarizations_ = 0;
    std::vector<Baseline> baselines_; // of the means, one for each polarization
    Noise noise_{0, 0};
    std::span<const float> power_;
    std::span<const float> level_;
    std::vector<float> averaged_; // holds those two, if there are several polarizations
    std::size_t segment_bins_ = 0;
    std::vector<double> shape_fractions_; // [segment]: its gamma shape over that of so many equal spectra
    std::vector<double> limits_;          // [segment]: the least power of a line, over the level
};

} // namespace ozma::peaks
