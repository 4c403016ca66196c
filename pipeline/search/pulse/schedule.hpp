#pragma once

#include "pipeline/search/pulse/runs.hpp"
#include "pipeline/search/survey_plan.hpp"
#include "pipeline/stages/condition/run_input.hpp"
#include "pipeline/stages/dedisperse/work_range.hpp"

namespace ozma::pulse {

struct Planned {
    explicit Planned(dispersed::DmPlan its_plan) : plan(std::move(its_plan)), tables(plan) {}

    dispersed::DmPlan plan;
    dispersed::DedispersionTables tables;
};

/// Plans a recording's runs, and deals their work to a job's parts. All runs' chunks, one after another, are cut into
/// parts; and so are each run's trials for folding. A run goes by its place among those that are searched.
class Schedule {
public:
    /// A part's work in one run.
    struct PlannedRange {
        std::shared_ptr<const Planned> planned;
        dispersed::WorkRange share;
    };

    /// Keeps references to its arguments. Throws InputError.
    Schedule(const Recording& recording, const SurveyPlan& survey);

    [[nodiscard]] const Runs& runs() const { return runs_; }
    [[nodiscard]] const Planned& longest() const { return *longest_; }
    [[nodiscard]] dispersed::DmPlan plan_of(std::size_t run) const;
    [[nodiscard]] std::shared_ptr<const Planned> planned(std::size_t run) const;
    /// It keeps a reference to the plan.
    [[nodiscard]] dispersed::RunInput source_of(std::size_t run, const dispersed::DmPlan& plan,
                                                std::size_t threads = 1) const;

    /// Empty if the part has no work there.
    [[nodiscard]] std::optional<PlannedRange> range_of(std::size_t run, Part part) const;
    /// The survey's tiles that go with some chunks, by their time.
    [[nodiscard]] IndexRange tiles_of(std::size_t run, IndexRange chunks) const;
    /// The share of a part's work that lies before a run.
    [[nodiscard]] double fraction_before(std::size_t run, Part part) const;

private:
    [[nodiscard]] std::shared_ptr<const Planned> make_planned(const Axes::Run& run) const;

    const Recording& recording_;
    const SurveyPlan& survey_;
    Runs runs_;
    std::shared_ptr<const Planned> longest_;
    std::vector<std::size_t> first_chunks_{0};    // [run], then the end
    std::vector<std::uint64_t> first_samples_{0}; // likewise
};

} // namespace ozma::pulse
