#pragma once

#include "pipeline/output/results_reader.hpp"
#include "pipeline/run/search_plan.hpp"
#include "pipeline/storage/unit_label.hpp"

namespace ozma {

/// What a unit's result says of its job, beside the findings.
struct UnitHead {
    UnitLabel label;
    std::string unit_yaml;
    RecordingInfo info;
};

/// For results_hdf5(). It keeps a reference to the plan.
StoredUnit stored_unit(UnitHead head, const SearchPlan& plan, JobFindings findings);

/// What a unit found by itself. Throws InputError if the findings hold numbers that no search gives.
SearchResult conclude_unit(const SearchPlan& plan, const JobFindings& findings, Part part,
                           const ExecutionOptions& execution, const Observer& observer = {});

/// Reads the /unit group of a results.h5. Everything throws InputError.
class UnitResult {
public:
    /// Empty if the file is the result of a whole job.
    static std::optional<UnitLabel> label_in(const ResultsReader& file);

    explicit UnitResult(const ResultsReader& file);

    [[nodiscard]] const UnitHead& head() const { return head_; }
    /// Can be called once. The plan must be that of the unit's job.
    [[nodiscard]] JobFindings read_findings(const SearchPlan& plan);

private:
    std::unique_ptr<State> state_;
    UnitHead head_;
};

} // namespace ozma
