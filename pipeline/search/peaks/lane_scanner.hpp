#pragma once

#include "pipeline/search/peaks/spectrum_levels.hpp"
#include "pipeline/search/peaks/spike_limits.hpp"
#include "pipeline/search/peaks/weighted_sums.hpp"
#include "pipeline/search/spectrum_accumulator.hpp"

#include <mutex>

namespace ozma::peaks {

/// What one lane of one tile adds to the search. It depends on nothing but that tile's samples.
struct LaneScan : LaneSums {
    WeightedSums<float> weighted{};
    std::vector<SpikeCrossing> crossings{}; ///< in time order
    std::vector<Excess> excess{};           ///< [subband], of the weighted sums
};

/// Integrates tiles and finds their spikes, in one pass of the spectra stage where it can. Threads may share it.
///
/// The limits for spikes come from the tile's own sums, which are known only after the pass. So the pass uses the
/// weights of an earlier tile, and its peaks serve only to rule spectra out. Those that remain are fetched and
/// tested against the true limits.
///
/// If the pass or a fetched spectrum shows that the noise changes within the tile, the stage measures all its spectra,
/// and those that differ are fetched and levelled. The sums and the limits then come from the levelled spectra.
class LaneScanner {
public:
    LaneScanner(const PeakRules& rules, const SpectraSpec& spec, const Waterfall& waterfall, std::size_t lanes);

    [[nodiscard]] LaneScan scan(SpectraStage& stage, const LoadedLane& lane);

private:
    using Weights = std::shared_ptr<const std::vector<float>>; // [stream][bin]
    using Limits = std::vector<SpikeLimits>;                   // [subband]

    // One lane of a tile, and what is known of it so far.
    struct LaneTile {
        SpectraStage& stage;
        const LoadedLane& lane;
        Weights peak_weights;     // that the peaks were taken with
        std::vector<float> peaks; // [spectrum][stream]
        TileSums sums;
        bool is_measured = false;
        std::vector<SpectrumLevels> levels{}; // [stream]; empty if all spectra are usual, or none is measured
        std::vector<float> scatter{};         // [bin] of stored spectra, over the usual one; empty if none has more
    };

    struct LevelledSpectrum {
        std::vector<float> powers{}; // [polarization][bin], over their own level
        std::vector<float> shares{}; // [polarization][part]: how much of those went into the tile's sums
    };

    [[nodiscard]] Limits limits_from(std::span<const float> sums, std::size_t spectra, std::size_t tile_spectra,
                                     std::span<const float> scatter = {}) const;
    [[nodiscard]] Weights guess_weights(SpectraStage& stage, const LoadedLane& lane);
    [[nodiscard]] Weights joined_weights(const Limits& limits) const;
    /// Calls `take` with each of these spectra's place in the tile and its powers, [stream][bin], while it returns
    /// true.
    template <typename Take>
    bool fetch(const LaneTile& tile, std::span<const std::uint32_t> frames, Take take) const;
    void level_spectra(LaneTile& tile) const;
    void measure_channel_scatter(LaneTile& tile) const;
    /// These two give up and return false at a loud spectrum, unless the tile has been measured.
    bool find_spikes(LaneScan& scan, LaneTile& tile);
    bool examine(LaneScan& scan, const LaneTile& tile, std::span<const std::uint32_t> frames, Limits& limits) const;
    [[nodiscard]] std::vector<std::uint32_t> suspects(const LaneTile& tile, const Limits& limits) const;
    [[nodiscard]] LevelledSpectrum levelled(const LaneTile& tile, std::size_t spectrum, std::size_t subband,
                                            std::span<const float> powers, const SpikeLimits& limits) const;

    PeakRules rules_;
    BandParts parts_;
    std::size_t subband_size_; // floats in one subband's spectra
    std::size_t row_size_;
    std::size_t max_rows_;
    bool is_stored_;
    float least_peak_; // that a pass reports; sums of many powers have their limit far below that of single ones
    const Waterfall& waterfall_;
    std::mutex weights_mutex_;
    std::vector<Weights> latest_weights_; // [lane]
};

} // namespace ozma::peaks
