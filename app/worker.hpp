// What a worker does, be it by itself or as BOINC's task.
#pragma once

#include "config/unit_file.hpp"
#include "pipeline/storage/checkpoints.hpp"
#include "pipeline/work/unit_result.hpp"

namespace ozma {

struct WorkerRequest {
    std::filesystem::path unit;
    std::vector<std::function<void(Job&)>> options; ///< they override those of the job that a unit was cut from
    bool guest = false;
    double slice_s = 0.015; ///< a desktop's frame

    /// Throws InputError if a worker cannot run that.
    [[nodiscard]] Job with_options(Job job) const;
};

struct DoneUnit {
    UnitResult unit;
    SearchResult result;
};

/// `text` is the unit's file.
DoneUnit work_on(const UnitFile& unit, const std::string& text, const Recording& recording, const Machine& machine,
                 const CheckpointSettings& checkpoints, const Observer& observer);

CheckpointSettings checkpoints_of(const UnitFile& unit, const Job& job, const Recording& recording);

/// Where a packed unit has its samples.
std::filesystem::path samples_name(std::filesystem::path unit);

/// Tells how long a guest's launches were, and how much of a core it took.
void report_guest(const Observer& observer);

} // namespace ozma
