// Running one unit of a split job, and reading its result back.
#pragma once

#include "config/unit_file.hpp"
#include "pipeline/run/unit_result.hpp"

namespace ozma {

/// A unit's file, as a worker has read it.
struct WorkUnit {
    /// `name` is the file's in messages. Throws InputError.
    WorkUnit(std::filesystem::path its_path, const std::filesystem::path& name);

    /// The job with its input's paths. A unit leads to no file by itself: it was cut from the job that lies beside it,
    /// or has its samples there. Throws InputError.
    [[nodiscard]] JobSettings job_beside() const;

    std::filesystem::path path;
    std::string text;
    UnitFile file;
};

/// Where a packed unit has its samples.
std::filesystem::path samples_name(std::filesystem::path unit);

/// Opens the recording that a job names. Throws InputError unless it is the one that the unit was cut from.
std::unique_ptr<Recording> open_recording_of(const UnitFile& unit, const JobSettings& job);

CheckpointSettings checkpoints_of(const UnitFile& unit, const JobSettings& job, const Recording& recording);

struct DoneUnit {
    std::unique_ptr<SearchPlan> plan; ///< which `stored` refers to
    StoredUnit stored;
    SearchResult result;
};

/// Searches the unit's part of the recording, which must outlive what is returned.
DoneUnit work_on(const WorkUnit& unit, const Recording& recording, const ExecutionOptions& execution,
                 const CheckpointSettings& checkpoints, const Observer& observer);

/// Does that with checkpoints in the job's output folder, and writes the result there. Returns nothing if the folder
/// already holds it.
std::optional<SearchResult> run_unit(const WorkUnit& unit, JobSettings job, const Observer& observer);

/// What a unit's result says of its job. With that, findings can be merged and concluded without any samples.
struct UnitJob {
    /// `name` is for messages. Throws InputError.
    UnitJob(UnitHead head, const std::filesystem::path& name);

    UnitFile unit;
    std::unique_ptr<Recording> recording;
    std::unique_ptr<SearchPlan> plan;
};

} // namespace ozma
