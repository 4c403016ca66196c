#pragma once

#include "config/job.hpp"
#include "pipeline/output/result_folder.hpp"
#include "pipeline/storage/checkpoints.hpp"

namespace ozma {

/// Warns of settings that do nothing. `used` are the resolved ones.
void report_settings(const SearchSettings& asked, const SearchSettings& used, const Observer& observer);

/// In the output folder, for a resolved job. It keeps a reference to `info`.
CheckpointSettings checkpoints_of(const JobSettings& job, const RecordingInfo& info);

/// Adds what the report needs, writes the folder and prints the summary. With no `recording`, there are no pictures.
void deliver(SearchResult result, const JobSettings& job, const ExecutionOptions& execution, const Recording* recording,
             const ResultFolder& folder, const Observer& observer);

/// Searches, writes the result folder and prints the summary.
void run_job(const JobSettings& asked);

} // namespace ozma
