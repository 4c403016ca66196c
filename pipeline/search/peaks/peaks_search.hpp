#pragma once

#include "pipeline/search/peaks/spike_list.hpp"
#include "pipeline/search/survey.hpp"

namespace ozma {

/// Finds spikes in single spectra and lines in the mean spectrum. docs/peaks.md explains the method.
class PeaksSearch final : public Survey {
public:
    /// `noise` is for stored spectra.
    PeaksSearch(const Axes& axes, const Tiling& tiling, const SearchSettings& settings,
                const std::optional<StoredNoise>& noise);

    static MemoryNeeds memory_needs(const Axes& axes, const Tiling& tiling, const SearchSettings& settings);

    [[nodiscard]] const EngineSpec& engine_spec() const override { return spec_; }
    [[nodiscard]] std::vector<LaneScan> scan(Engine& engine, const std::vector<LoadedLane>& tile) override;
    void add(const std::vector<LaneScan>& tile) override;
    [[nodiscard]] SearchResult finish(Parallelism parallelism) override;

private:
    [[nodiscard]] bool is_mostly_blank(std::size_t lane, std::size_t bin) const;
    void warn_of_blanks(SearchResult& result) const;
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
