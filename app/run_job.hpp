#pragma once

#include "config/job.hpp"
#include "pipeline/output/result_folder.hpp"
#include "pipeline/storage/checkpoints.hpp"

namespace ozma {

/// Throws InputError unless the folder can take the job's result. With `resume`, one that is half written may go.
void check_folder(const ResultFolder& folder, const Job& job, bool resume);

/// Whether the folder holds this resolved job's result, and the job may resume. Throws InputError if it holds another
/// that may not be replaced.
bool is_done(const ResultFolder& folder, const Job& job, std::uint32_t input_id);

/// Warns of settings that do nothing. `used` are the resolved ones.
void report_settings(const SearchSettings& asked, const SearchSettings& used, const Observer& observer);

/// In the output folder, for a resolved job. It keeps a reference to `info`.
CheckpointSettings checkpoints_of(const Job& job, const RecordingInfo& info);

/// Adds what the report needs, writes the folder and prints the summary. With no `recording`, there are no pictures.
void deliver(SearchResult result, const Job& job, const Machine& machine, const Recording* recording,
             const ResultFolder& folder, const Observer& observer);

/// Searches, writes the result folder and prints the summary.
void run_job(const Job& asked);

} // namespace ozma
