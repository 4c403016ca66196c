#pragma once

#include "pipeline/search/peaks/spectrum_levels.hpp"
#include "pipeline/search/peaks/spike_limits.hpp"
#include "pipeline/search/peaks/weighted_sums.hpp"
#include "pipeline/search/spectrum_accumulator.hpp"

#include <mutex>

namespace ozma::peaks {

/// What one lane of one tile adds to the search. It depends on nothing but that tile's samples.
struct LaneScan : LaneSums {
    TileTotals totals{};
    std::vector<SpikeCrossing> crossings{}; ///< in time order
};

/// Integrates tiles and finds their spikes, in one pass of the spectra stage where it can. Threads may share it.
///
/// The limits for spikes come from the tile's own sums, which are known only after the pass. So the pass uses the
/// weights of an earlier tile, and its peaks serve only to rule spectra out. Those that remain are held, and tested
/// against the true limits. The host judges the bins that cross, from those around them.
///
/// If the pass or a crossing's spectrum shows that the noise changes within the tile, all its spectra are measured, and
/// those that differ are levelled. The sums and the limits then come from the levelled spectra.
class LaneScanner {
public:
    LaneScanner(const PeakRules& rules, const SpectraSpec& spec, const Waterfall& waterfall, std::size_t lanes);

    static HeldShape held_shape(const PeakRules& rules, const SpectraSpec& spec);

    /// It keeps the lane's weights for a later tile if `has_more_tiles`, until forget().
    [[nodiscard]] LaneScan scan(SpectraStage& stage, HeldSpectra& held, const LoadedLane& lane, bool has_more_tiles);
    void forget(std::size_t lane);

private:
    using Weights = std::shared_ptr<const std::vector<float>>; // [stream][bin]
    using Limits = std::vector<SpikeLimits>;                   // [subband]

    // One lane of a tile, and what is known of it so far.
    struct LaneTile {
        SpectraStage& stage;
        HeldSpectra& held;
        const LoadedLane& lane;
        Weights peak_weights;     // that the peaks were taken with; null if there are none
        std::vector<float> peaks; // [spectrum][stream]
        TileSums sums;
        Weights weights{}; // of its own limits
        bool is_measured = false;
        std::vector<SpectrumLevels> levels{}; // [stream]; empty if all spectra are usual, or none is measured
        std::vector<float> scatter{};         // [bin] of stored spectra, over the usual one; empty if none has more

        /// The place of a frame among the lane's.
        [[nodiscard]] std::size_t spectrum_in(std::uint32_t frame) const {
            return static_cast<std::size_t>(std::ranges::lower_bound(lane.frames, frame) - lane.frames.begin());
        }
    };

    // Of some held spectra. Both are [spectrum][stream][part], or empty if all are usual.
    struct SpikeLevels {
        std::vector<float> factors{}; // that divide each by its own level
        std::vector<float> shares{};  // how much of the result went into the tile's sums
    };

    [[nodiscard]] Limits limits_from(std::span<const float> sums, std::size_t spectra, std::size_t tile_spectra,
                                     std::span<const float> scatter = {}) const;
    [[nodiscard]] Weights guess_weights(SpectraStage& stage, const LoadedLane& lane);
    [[nodiscard]] Weights joined_weights(const Limits& limits) const;
    void level_spectra(LaneTile& tile) const;
    void measure_channel_scatter(LaneTile& tile) const;
    /// These two give up and return false at a loud spectrum, unless the tile has been measured.
    bool find_spikes(LaneScan& scan, LaneTile& tile) const;
    bool examine(LaneScan& scan, const LaneTile& tile, std::span<const std::uint32_t> frames, Limits& limits) const;
    void judge(LaneScan& scan, const LaneTile& tile, std::span<const std::uint32_t> frames,
               std::span<const Excerpt> excerpts, const SpikeLevels& levels, Limits& limits) const;
    [[nodiscard]] std::vector<std::uint32_t> suspects(const LaneTile& tile, const Limits& limits) const;
    [[nodiscard]] SpikeLevels spike_levels(const LaneTile& tile, std::span<const std::uint32_t> frames,
                                           const Limits& limits) const;

    PeakRules rules_;
    BandParts parts_;
    HeldShape shape_;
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
