#pragma once

#include "pipeline/search/baseline.hpp"
#include "pipeline/search/peak_test.hpp"
#include "pipeline/search/peaks/crossings.hpp"
#include "pipeline/search/peaks/rules.hpp"

#include <cstdint>

namespace ozma {

struct Line {
    std::size_t bin = 0;
    double power = 0;
    double sigma = 0;
    bool wide = false;
};

/// What is left in a bin once its crossings are taken out.
struct Remainder {
    double raw_power = 0;  ///< mean |X|^2, summed over polarizations
    double log_chance = 0; ///< that noise leaves as much
};

/// One channel's spectrum over the whole recording, with its polarizations brought to one level and averaged.
class MeanSpectrum {
public:
    /// sums: [polarization][bin], over `spectra` spectra, at least one.
    MeanSpectrum(const PeakRules& rules, std::span<const double> sums, std::uint64_t spectra);

    [[nodiscard]] bool silent() const { return live_polarizations_ == 0; }
    [[nodiscard]] std::uint64_t spectra() const { return spectra_; }

    [[nodiscard]] std::vector<Line> find_lines() const;

    /// Takes out a further `spill`, as a share of the excess.
    [[nodiscard]] Remainder without(const Excess& excess, std::size_t bin, double spill = 0) const;
    /// How one spectrum scatters about this baseline.
    [[nodiscard]] Noise single_spectrum_noise() const { return {live_polarizations_, noise_.level_shape}; }

private:
    [[nodiscard]] Noise noise_at(std::size_t bin) const;
    [[nodiscard]] double noise_under(std::size_t bin, bool wide) const;
    void measure_scatter();

    PeakRules rules_;
    std::span<const double> sums_;
    std::uint64_t spectra_;
    double live_polarizations_ = 0;
    std::vector<Baseline> baselines_; // of the means, one for each polarization
    Noise noise_{0, 0};
    std::vector<float> power_;
    std::vector<float> level_;
    std::vector<double> shape_shares_; // [region]: the share of the expected shape that the scatter there shows
};

} // namespace ozma
