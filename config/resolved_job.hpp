// A job as it is really run, and what makes two of those the same.
#pragma once

#include "config/job.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma {

struct ResolvedJob {
    /// With everything filled in that the recording or a default decided, and with absolute paths.
    JobSettings job;
    Axes axes;
    std::vector<std::string> notices{};
    std::vector<std::string> warnings{};

    /// Tells of the settings that were changed, or have no effect.
    void report(const Observer& observer) const;
};

/// Throws InputError if the job does not fit the recording.
ResolvedJob resolve(const JobSettings& asked, const RecordingInfo& info);

/// The settings that decide the result, but for the input's name.
std::string job_identity(const JobSettings& job);

/// The key of a setting in which the jobs differ and that decides the result; empty if there is none.
std::string first_difference(const JobSettings& a, const JobSettings& b);

} // namespace ozma
