#pragma once

#include "pipeline/search/survey.hpp"

namespace ozma {

/// The mean spectrum and the waterfall alone, for a job without the peaks search. Where there are very many bins,
/// neighbours are merged, so that its size has a limit.
class Overview final : public Survey {
public:
    /// `noise` is for stored spectra.
    Overview(const Axes& axes, const Tiling& tiling, const SearchSettings& settings,
             const std::optional<StoredNoise>& noise);

    static MemoryNeeds memory_needs(const Axes& axes, const Tiling& tiling, const SearchSettings& settings);

    [[nodiscard]] const EngineSpec& engine_spec() const override { return spec_; }
    [[nodiscard]] std::vector<LaneScan> scan(Engine& engine, const std::vector<LoadedLane>& tile) override;
    void add(const std::vector<LaneScan>& tile) override;
    [[nodiscard]] SearchResult finish(Parallelism parallelism) override;

private:
    Axes axes_;
    std::optional<StoredNoise> noise_;
    EngineSpec spec_;
    std::vector<float> no_weights_;
    Waterfall waterfall_;
    std::size_t merged_bins_;
    std::size_t bins_;                   // once merged
    std::vector<double> sums_;           // [subband][bin]
    std::vector<std::uint64_t> spectra_; // [subband]
};

} // namespace ozma
