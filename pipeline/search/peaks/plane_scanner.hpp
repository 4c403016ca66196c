#pragma once

#include "pipeline/search/peaks/spike_limits.hpp"
#include "pipeline/search/waterfall.hpp"
#include "pipeline/stream/tiling.hpp"

#include <mutex>

namespace ozma {

/// What one plane of one tile adds to the search. It depends on nothing but that tile's samples.
struct PlaneScan {
    std::size_t plane = 0;
    std::size_t spectra = 0;
    std::vector<float> sums{}; ///< [stream][bin]
    std::vector<WaterfallStrip> strips{};
    std::vector<Crossing> crossings{}; ///< in time order
    std::vector<Excess> excess{};      ///< [channel]
};

/// The weighted power below which an engine need not report a spectrum's peak: a little under what noise gives.
float peak_floor(std::size_t bins);

/// Integrates tiles and finds their spikes, in one pass of the engine where it can. Threads may share it.
///
/// The limits for spikes come from the tile's own sums, which are known only after the pass. So the pass uses the
/// weights of an earlier tile, and its peaks serve only to rule spectra out. Those that remain are fetched and
/// tested against the true limits.
class PlaneScanner {
public:
    PlaneScanner(const PeakRules& rules, const EngineSpec& spec, const Waterfall& waterfall, std::size_t planes);

    [[nodiscard]] PlaneScan scan(Engine& engine, const LoadedPlane& plane);

private:
    using Weights = std::shared_ptr<const std::vector<float>>; // [stream][bin]
    using Limits = std::vector<SpikeLimits>;                   // [channel]

    // Every spectrum's peaks, and the weights that they were taken with.
    struct Survey {
        Weights weights;
        std::vector<float> peaks; // [frame][stream]
    };

    [[nodiscard]] Limits limits_from(std::span<const float> sums, std::size_t spectra, std::size_t tile_spectra) const;
    [[nodiscard]] Weights guess_weights(Engine& engine, const LoadedPlane& plane);
    [[nodiscard]] Weights joined_weights(const Limits& limits) const;
    void find_spikes(PlaneScan& scan, Engine& engine, const LoadedPlane& plane, Survey survey);
    void add_rows(PlaneScan& scan, const LoadedPlane& plane, const PowerRequest& request,
                  std::span<const float> rows) const;
    [[nodiscard]] std::vector<std::uint32_t> suspects(const LoadedPlane& plane, const Survey& survey,
                                                      const Limits& limits) const;
    void examine(PlaneScan& scan, Engine& engine, const LoadedPlane& plane, PowerRequest request,
                 const Limits& limits) const;

    PeakRules rules_;
    std::size_t channel_size_; // floats in one channel's spectra
    std::size_t row_size_;
    std::size_t max_rows_;
    const Waterfall& waterfall_;
    std::mutex weights_mutex_;
    std::vector<Weights> latest_weights_; // [plane]
};

} // namespace ozma
