#pragma once

#include "pipeline/search/peaks/plane_scanner.hpp"
#include "pipeline/search/peaks/spike_list.hpp"
#include "pipeline/search/result.hpp"
#include "pipeline/search/settings.hpp"

namespace ozma {

/// Host memory, in bytes.
struct MemoryNeeds {
    std::uint64_t fixed = 0;
    std::uint64_t per_thread = 0;
    std::uint64_t per_result = 0; ///< for a scanned tile that waits to be added
};

/// Finds spikes in single spectra and lines in the mean spectrum. docs/peaks.md explains the method.
class PeaksSearch {
public:
    PeaksSearch(const Axes& axes, const Tiling& tiling, const SearchSettings& settings);

    [[nodiscard]] const EngineSpec& engine_spec() const { return spec_; }
    [[nodiscard]] MemoryNeeds memory_needs(bool verify) const;

    /// Threads may scan at once, each with its own engine, while one adds.
    [[nodiscard]] std::vector<PlaneScan> scan(Engine& engine, const std::vector<LoadedPlane>& tile);
    /// Tiles must be added in order.
    void add(const std::vector<PlaneScan>& tile);
    [[nodiscard]] SearchResult finish();

private:
    [[nodiscard]] Candidate candidate(Kind kind, std::size_t channel, std::size_t bin) const;
    void finish_channel(std::size_t channel, std::vector<Spike> spikes, SearchResult& result) const;

    Axes axes_;
    std::size_t tile_planes_;
    EngineSpec spec_;
    PeakRules rules_;
    Waterfall waterfall_;
    PlaneScanner scanner_;
    SpikeList spikes_;
    std::vector<Excess> excess_;            // [channel]
    std::vector<std::vector<double>> sums_; // [plane][stream][bin], empty until the plane has data
    std::vector<std::uint64_t> spectra_;    // [plane]
};

} // namespace ozma
