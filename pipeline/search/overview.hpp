#pragma once

#include "pipeline/search/survey_plan.hpp"

namespace ozma {

/// The mean spectrum and the waterfall alone, for a job without the peaks search. Where there are very many bins,
/// neighbours are merged, so that its size has a limit.
class Overview final : public Survey {
public:
    Overview(const SurveyPlan& plan, SurveyTotals& totals, Part part);

    static MemoryNeeds memory_needs(const SurveyPlan& plan);
    /// The sums of one lane.
    static std::size_t lane_size(const Axes& axes);

    [[nodiscard]] std::vector<LaneScan> scan(SpectraStage& engine, const std::vector<LoadedLane>& tile) override;
    [[nodiscard]] SearchResult finish(Parallelism parallelism) override;

private:
    void add_powers(const LaneScan& scan, std::vector<double>& sums) const override;

    const Axes& axes_;
    const std::optional<StoredNoise>& noise_;
    std::vector<float> no_weights_;
    std::size_t merged_bins_;
    std::size_t bins_; // once merged
};

} // namespace ozma
