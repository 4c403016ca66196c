#pragma once

#include "pipeline/search/peaks/spike_limits.hpp"
#include "pipeline/search/peaks/spike_list.hpp"
#include "pipeline/search/spectrum_accumulator.hpp"

#include <mutex>

namespace ozma::peaks {

/// What one lane of one tile adds to the search. It depends on nothing but that tile's samples.
struct LaneScan : LaneSums {
    std::vector<SpikeCrossing> crossings{}; ///< in time order
    std::vector<Excess> excess{};           ///< [subband]
};

/// Integrates tiles and finds their spikes, in one pass of the spectra stage where it can. Threads may share it.
///
/// The limits for spikes come from the tile's own sums, which are known only after the pass. So the pass uses the
/// weights of an earlier tile, and its peaks serve only to rule spectra out. Those that remain are fetched and
/// tested against the true limits.
class LaneScanner {
public:
    LaneScanner(const PeakRules& rules, const SpectraSpec& spec, const Waterfall& waterfall, std::size_t lanes);

    [[nodiscard]] LaneScan scan(SpectraStage& stage, const LoadedLane& lane);

private:
    using Weights = std::shared_ptr<const std::vector<float>>; // [stream][bin]
    using Limits = std::vector<SpikeLimits>;                   // [subband]

    // Every spectrum's peaks, and the weights that they were taken with.
    struct Peaks {
        Weights weights;
        std::vector<float> highest; // [frame][stream]
    };

    [[nodiscard]] Limits limits_from(std::span<const float> sums, std::size_t spectra, std::size_t tile_spectra) const;
    [[nodiscard]] Weights guess_weights(SpectraStage& stage, const LoadedLane& lane);
    [[nodiscard]] Weights joined_weights(const Limits& limits) const;
    void find_spikes(LaneScan& scan, SpectraStage& stage, const LoadedLane& lane, Peaks peaks);
    [[nodiscard]] std::vector<std::uint32_t> suspects(const LoadedLane& lane, const Peaks& peaks,
                                                      const Limits& limits) const;
    void examine(LaneScan& scan, SpectraStage& stage, const LoadedLane& lane, PowerRequest request,
                 const Limits& limits) const;

    PeakRules rules_;
    std::size_t subband_size_; // floats in one subband's spectra
    std::size_t row_size_;
    std::size_t max_rows_;
    const Waterfall& waterfall_;
    std::mutex weights_mutex_;
    std::vector<Weights> latest_weights_; // [lane]
};

} // namespace ozma::peaks
