// What a worker is asked to do, be it by itself or as BOINC's task.
#pragma once

#include "config/job.hpp"

#include <functional>

namespace ozma {

struct WorkerRequest {
    std::filesystem::path unit;
    std::vector<std::function<void(JobSettings&)>> options; ///< they override those of the job that a unit was cut from
    bool guest = false;
    double slice_s = 0.015; ///< a desktop's frame

    /// Throws InputError if a worker cannot run that.
    [[nodiscard]] JobSettings with_options(JobSettings job) const;
};

/// Tells how long a guest's launches were, and how much of a core it took.
void report_guest(const JobSettings& job, const Observer& observer);

} // namespace ozma
