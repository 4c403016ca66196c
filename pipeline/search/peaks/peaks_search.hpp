#pragma once

#include "pipeline/search/peaks/lane_scanner.hpp"
#include "pipeline/search/peaks/spike_list.hpp"
#include "pipeline/search/result.hpp"
#include "pipeline/search/settings.hpp"

namespace ozma {

/// Finds spikes in single spectra and lines in the mean spectrum. docs/peaks.md explains the method.
class PeaksSearch {
public:
    /// `noise` is for stored spectra.
    PeaksSearch(const Axes& axes, const Tiling& tiling, const SearchSettings& settings,
                const std::optional<StoredNoise>& noise);

    static MemoryNeeds memory_needs(const Axes& axes, const Tiling& tiling, const SearchSettings& settings);

    [[nodiscard]] const EngineSpec& engine_spec() const { return spec_; }

    /// Threads may scan at once, each with its own engine, while one adds.
    [[nodiscard]] std::vector<LaneScan> scan(Engine& engine, const std::vector<LoadedLane>& tile);
    /// Tiles must be added in order.
    void add(const std::vector<LaneScan>& tile);
    [[nodiscard]] SearchResult finish(Parallelism parallelism);

private:
    [[nodiscard]] bool is_mostly_blank(std::size_t lane, std::size_t bin) const;
    void add_warnings(SearchResult& result) const;
    [[nodiscard]] Candidate candidate(Kind kind, std::size_t subband, std::size_t bin) const;
    [[nodiscard]] std::vector<Candidate> finish_subband(std::size_t subband, std::vector<Spike> spikes,
                                                        std::span<float> mean_spectrum) const;

    Axes axes_;
    std::optional<StoredNoise> noise_;
    EngineSpec spec_;
    PeakRules rules_;
    Waterfall waterfall_;
    LaneScanner scanner_;
    SpikeList spikes_;
    std::vector<Excess> excess_;                     // [subband]
    std::vector<std::vector<double>> sums_;          // [lane][stream][bin], empty until the lane has data
    std::vector<std::vector<std::uint64_t>> blanks_; // [lane][bin], empty until there is one
    std::vector<std::uint64_t> spectra_;             // [lane]
};

} // namespace ozma
