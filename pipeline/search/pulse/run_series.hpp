// The dedispersed series that are searched for periods, and how a packed unit carries its share of them: run by run,
// first the folded trials and then the Fourier search's, each by rising DM.
#pragma once

#include "pipeline/search/planned_search.hpp"
#include "pipeline/search/pulse/schedule.hpp"
#include "pipeline/stages/fold/folding.hpp"
#include "pipeline/stages/fourier/fourier_search.hpp"

namespace ozma::pulse {

/// The searches for periods in one run, which hold its series.
struct PeriodSearches {
    struct Threads {
        std::size_t folding = 1;
        std::size_t fourier = 1;
    };

    /// Throws InputError if the folder lacks room.
    PeriodSearches(const Schedule::PlannedRange& range, const std::filesystem::path& folder, const Work& work,
                   Threads threads);

    void add(const dispersed::SeriesPiece& piece, ThreadTeam& team);
    /// Writes a part's series, which it must hold.
    void pack(Part part, const dispersed::ByteSink& sink);
    /// Reads them from `offset` on in a unit's data. Throws InputError.
    void unpack(Part part, const PackedData& data, std::uint64_t offset);

    std::shared_ptr<const RunPlan> planned;
    std::optional<dispersed::Folding> folding;       ///< if the range has trials to fold
    std::optional<dispersed::FourierSearch> fourier; ///< likewise
};

/// Where each run's series start in a part's data. Throws InputError unless the data are just as long as those.
std::vector<std::uint64_t> offsets_of_runs(const Schedule& schedule, Part part, const PackedData& data);

/// The series of all runs, for the units of a split.
class SplitSeries final : public UnitData {
public:
    explicit SplitSeries(std::size_t units) : earlier_(units) {}

    /// Runs come in order, with all their trials.
    void add(PeriodSearches run, const std::filesystem::path& folder);

    [[nodiscard]] std::uint64_t bytes(std::size_t unit) const override;
    void write(std::size_t unit, const Sink& sink) override;

private:
    [[nodiscard]] Part part_of(std::size_t unit) const { return {unit, earlier_.size(), true}; }

    // The runs before the last share one file, so that many captures take no more open files than two.
    std::optional<ScratchFile> earlier_file_;
    std::uint64_t earlier_bytes_ = 0;
    std::vector<std::vector<IndexRange>> earlier_; // [unit]: its bytes in that file
    std::optional<PeriodSearches> last_;
};

} // namespace ozma::pulse
