#pragma once

#include "pipeline/core/statistics.hpp"
#include "pipeline/search/peaks/peak_judge.hpp"
#include "pipeline/search/peaks/spike_list.hpp"
#include "pipeline/stages/noise/baseline.hpp"

namespace ozma::peaks {

/// What a spike has to exceed in one subband of one tile: a threshold over the tile's own baseline and, so that a
/// steady tone gives no spikes, several times the bin's own mean.
///
///                         _
///     limit   ___________| |___________   the higher of the two
///     mean    ____________^____________   with a steady tone in one bin
///
/// Both rules are folded into one weight for each bin and polarization. So a kernel need only compare the weighted
/// powers with a single number, limit().
class SpikeLimits {
public:
    /// sums: [polarization][bin], over `spectra` spectra, which are all or a sample of a tile's `tile_spectra`.
    SpikeLimits(const PeakRules& rules, std::span<const float> sums, std::size_t spectra, std::size_t tile_spectra);

    /// [polarization][bin]. A bin crosses if its weighted powers add up to more than limit().
    [[nodiscard]] std::span<const float> weights() const { return weights_; }
    [[nodiscard]] float limit() const { return limit_; }

    /// A strong spike lifts its bins' means and baseline, and so their limits. This recomputes the limits from `sums`
    /// less `excess`. Returns whether a limit fell in a bin whose remaining power could hold more spikes.
    bool relax(std::span<const float> sums, const Excess& excess);

    /// The peaks in one spectrum, [polarization][bin], strongest first. Every bin that crosses is added to `excess`.
    [[nodiscard]] std::vector<SpikeCrossing> find_crossings(std::span<const float> spectrum, Excess& excess) const;

private:
    [[nodiscard]] SpikeCrossing measure(std::span<const float> spectrum, std::size_t bin) const;
    void add_excess(std::span<const float> spectrum, std::size_t bin, Excess& excess) const;

    PeakRules rules_;
    float spectra_;
    std::vector<Baseline> baselines_; // of the sums, one for each polarization
    double live_polarizations_ = 0;
    Noise noise_;
    float limit_ = 0;
    std::vector<float> weights_;
    std::vector<float> steadiness_; // [bin]: by how much a steady signal raises the limit; 1 for most bins
};

} // namespace ozma::peaks
