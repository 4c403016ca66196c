#pragma once

#include "pipeline/search/peaks/peak_judge.hpp"
#include "pipeline/stages/noise/baseline.hpp"

#include <cstdint>

namespace ozma::peaks {

struct Line {
    std::size_t bin = 0;
    double power = 0;
    double sigma = 0;
    bool wide = false;
    std::size_t first_bin = 0; ///< of its body: the neighbours that are not much weaker
    std::size_t end_bin = 0;
    double body_power = 0; ///< summed over those
};

/// One subband's spectrum over the whole recording, with its polarizations brought to one level and averaged.
class MeanSpectrum {
public:
    /// sums: [polarization][bin], over `spectra` spectra, at least one.
    MeanSpectrum(const PeakRules& rules, std::span<const double> sums, std::uint64_t spectra);

    [[nodiscard]] bool silent() const { return live_polarizations_ == 0; }

    [[nodiscard]] std::vector<Line> find_lines() const;
    /// What a line must exceed in the middle of every `step_bins`, as a mean of the sums over all polarizations.
    [[nodiscard]] std::vector<float> thresholds(std::size_t step_bins) const;
    /// Measures `bin` as a line, whether or not it is one.
    [[nodiscard]] Line line_at(std::size_t bin, bool wide) const;

    /// The log of the chance that noise gives as much power as `bin` has.
    [[nodiscard]] double log_chance_at(std::size_t bin) const;
    /// How one spectrum scatters about this baseline.
    [[nodiscard]] Noise single_spectrum_noise() const {
        return {live_polarizations_ * rules_.gamma_shape, noise_.level_shape};
    }

private:
    [[nodiscard]] Noise noise_at(std::size_t bin) const;
    [[nodiscard]] double noise_under(std::size_t bin, bool wide) const;
    void measure_scatter();
    void set_limits();

    PeakRules rules_;
    double live_polarizations_ = 0;
    std::vector<Baseline> baselines_; // of the means, one for each polarization
    Noise noise_{0, 0};
    std::vector<float> power_;
    std::vector<float> level_;
    std::vector<double> shape_fractions_; // [region]: the measured gamma shape over the expected one
    std::vector<double> limits_;          // [region]: the least power of a line, over the level
};

} // namespace ozma::peaks
