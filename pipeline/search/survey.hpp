#pragma once

#include "pipeline/core/threads.hpp"
#include "pipeline/result/result.hpp"
#include "pipeline/search/lane_scan.hpp"
#include "pipeline/search/survey_totals.hpp"
#include "pipeline/stream/part.hpp"

namespace ozma {

/// What sees every tile of a search once, and makes the result's mean spectrum and waterfall.
class Survey {
public:
    /// It keeps a reference to the totals.
    Survey(SurveyTotals& totals, Part part) : totals_(totals), part_(part) {}
    Survey(const Survey&) = delete;
    Survey& operator=(const Survey&) = delete;
    virtual ~Survey() = default;

    /// Threads may scan at once, each with its own engine, while one adds. Blanks in stored spectra are filled in
    /// place.
    [[nodiscard]] virtual std::vector<LaneScan> scan(SpectraStage& engine, const std::vector<LoadedLane>& tile) = 0;
    /// Each lane's tiles must be added in order.
    void add(std::uint64_t index, const std::vector<LaneScan>& tile);
    [[nodiscard]] bool has(std::uint64_t index) const { return totals_.tiles[index] != 0; }
    /// It uses the totals up.
    [[nodiscard]] virtual SearchResult finish(Parallelism parallelism) = 0;

protected:
    virtual void add_powers(const LaneScan& scan, std::vector<double>& sums) const;
    [[nodiscard]] virtual bool wants(const SpikeCrossing& /*crossing*/) const { return false; }
    [[nodiscard]] SurveyTotals& totals() const { return totals_; }

private:
    SurveyTotals& totals_;
    Part part_;
};

} // namespace ozma
