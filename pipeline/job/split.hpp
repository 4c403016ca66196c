#pragma once

#include "config/job.hpp"

namespace ozma {

struct SplitRequest {
    std::filesystem::path folder;
    std::size_t units = 0;
    bool pack = false;                                    ///< each unit gets all that it needs of the recording
    std::optional<std::filesystem::path> slurm_program{}; ///< if set, scripts are written that run it under Slurm
};

/// What a split came to.
struct Split {
    std::uint32_t job_id = 0;
    std::string cut_by;            ///< such as "time"
    std::uint64_t whole_bytes = 0; ///< that the job reads when it is not split
    std::uint64_t all_bytes = 0;   ///< that its units read or carry together
    std::uint64_t largest_bytes = 0;
    std::size_t idle_units = 0;
    std::filesystem::path merged{}; ///< where Slurm's merge puts the result: absolute, or relative to the units
};

/// Writes a job's units into a folder: all of them, or nothing. Throws InputError.
Split split_job(const JobSettings& asked, const SplitRequest& request, const Observer& observer);

} // namespace ozma
