#pragma once

#include "pipeline/output/results_reader.hpp"
#include "pipeline/run/search_plan.hpp"
#include "pipeline/storage/unit_label.hpp"

namespace ozma {

/// Makes and reads a unit's archive.
struct UnitResult : StoredUnit {
    /// What comes before the findings.
    struct Head {
        UnitLabel label;
        std::string unit_yaml;
        RecordingInfo info;
    };

    static UnitResult of(Head head, JobFindings& findings);

    // These throw InputError.
    /// Empty if it is the result of a whole job.
    static std::optional<UnitLabel> label_in(const ResultsReader& file);
    static UnitResult in(const ResultsReader& file);
    [[nodiscard]] Head head() const;
    /// Adds its findings to those of the units before it. The plan must be its job's.
    void merge_into(JobFindings& all, const SearchPlan& plan) const;
    /// What it found by itself.
    [[nodiscard]] SearchResult alone(const SearchPlan& plan, const ExecutionOptions& execution,
                                     const Observer& observer = {}) const;
};

} // namespace ozma
