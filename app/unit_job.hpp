// The job behind a unit, or behind its result.
#pragma once

#include "config/unit_file.hpp"
#include "pipeline/run/unit_result.hpp"

namespace ozma {

/// Opens the recording that a job names. Throws InputError unless it is the one that the unit was cut from.
std::unique_ptr<Recording> open_recording_of(const UnitFile& unit, const JobSettings& job);

/// What a unit's result says of its job. With that, findings can be merged and concluded without any samples.
struct UnitJob {
    /// `name` is for messages. Throws InputError.
    UnitJob(const UnitResult& result, const std::filesystem::path& name);

    UnitFile unit;
    std::unique_ptr<Recording> recording;
    std::unique_ptr<SearchPlan> plan;
};

} // namespace ozma
