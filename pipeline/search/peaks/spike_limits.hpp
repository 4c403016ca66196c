#pragma once

#include "pipeline/search/baseline.hpp"
#include "pipeline/search/peaks/rules.hpp"
#include "pipeline/search/statistics.hpp"

#include <cstdint>

namespace ozma {

/// What one spectrum of a tile crossed the limits with: a run of neighbouring bins, and the peaks in it.
struct Crossing {
    struct Peak {
        std::size_t bin = 0;
        double power = 0;
        double sigma = 0;
    };

    std::size_t channel = 0;
    std::uint64_t spectrum = 0;
    std::size_t first_bin = 0;
    std::size_t bins = 0;
    std::vector<Peak> peaks;
    std::vector<float> excess; ///< [polarization][bins]: power above the baseline
};

/// What a spike has to exceed in one channel of one tile: a threshold over the tile's own baseline and, where a
/// steady signal lies, several times that bin's mean. Polarizations are each divided by their baseline, then added.
class SpikeLimits {
public:
    /// sums: [polarization][bin], over `spectra` spectra. They stand for a tile of `tile_spectra`.
    SpikeLimits(const PeakRules& rules, std::span<const float> sums, std::size_t spectra, std::size_t tile_spectra);

    /// [polarization][bin]. A bin crosses if its weighted powers add up to more than limit().
    [[nodiscard]] std::span<const float> weights() const { return weights_; }
    [[nodiscard]] float limit() const { return limit_; }

    /// The crossings in one spectrum, [polarization][bin], that hold a signal of their own.
    [[nodiscard]] std::vector<Crossing> find_crossings(std::span<const float> spectrum) const;

private:
    [[nodiscard]] Crossing::Peak measure(std::span<const float> spectrum, std::size_t bin) const;

    PeakRules rules_;
    float spectra_;
    std::vector<Baseline> baselines_; // of the sums, one for each polarization
    Noise noise_;
    float limit_ = 0;
    std::vector<float> weights_;
    std::vector<float> steadiness_; // [bin]: by how much a steady signal raises the limit; 1 for most bins
};

} // namespace ozma
