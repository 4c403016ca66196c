// What a worker does, be it by itself or as BOINC's task.
#pragma once

#include "config/unit_file.hpp"
#include "pipeline/run/unit_result.hpp"
#include "pipeline/storage/checkpoints.hpp"

namespace ozma {

struct WorkerRequest {
    std::filesystem::path unit;
    std::vector<std::function<void(JobSettings&)>> options; ///< they override those of the job that a unit was cut from
    bool guest = false;
    double slice_s = 0.015; ///< a desktop's frame

    /// Throws InputError if a worker cannot run that.
    [[nodiscard]] JobSettings with_options(JobSettings job) const;
};

struct DoneUnit {
    UnitResult unit;
    SearchResult result;
};

/// `text` is the unit's file.
DoneUnit work_on(const UnitFile& unit, const std::string& text, const Recording& recording,
                 const ExecutionOptions& execution, const CheckpointSettings& checkpoints, const Observer& observer);

CheckpointSettings checkpoints_of(const UnitFile& unit, const JobSettings& job, const Recording& recording);

/// Where a packed unit has its samples.
std::filesystem::path samples_name(std::filesystem::path unit);

/// Tells how long a guest's launches were, and how much of a core it took.
void report_guest(const Observer& observer);

} // namespace ozma
