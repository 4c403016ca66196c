#pragma once

#include "pipeline/search/peaks/lane_scanner.hpp"
#include "pipeline/search/survey_plan.hpp"

namespace ozma {

/// Finds spikes in single spectra and lines in the mean spectrum. docs/peaks.md explains the method.
class PeaksSearch final : public Survey {
public:
    PeaksSearch(const SurveyPlan& plan, SurveyTotals& totals, Part part);

    static MemoryNeeds memory_needs(const SurveyPlan& plan);

    [[nodiscard]] std::vector<LaneScan> scan(SpectraStage& engine, const std::vector<LoadedLane>& tile) override;
    [[nodiscard]] SearchResult finish(Parallelism parallelism) override;

private:
    [[nodiscard]] bool wants(const SpikeCrossing& crossing) const override;
    [[nodiscard]] bool is_mostly_blank(std::size_t lane, std::size_t bin) const;
    void warn_of_blanks(SearchResult& result) const;
    [[nodiscard]] Candidate candidate(Kind kind, std::size_t subband, std::size_t bin) const;
    [[nodiscard]] std::vector<Candidate> finish_subband(std::size_t subband, std::vector<Spike> spikes,
                                                        SearchResult& result) const;

    const Axes& axes_;
    const std::optional<StoredNoise>& noise_;
    PeakRules rules_;
    LaneScanner scanner_;
};

} // namespace ozma
