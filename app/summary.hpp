#pragma once

#include "config/job.hpp"
#include "pipeline/result/result.hpp"
#include "pipeline/storage/unit_label.hpp"

namespace ozma {

/// Does `work` under a progress bar, and then prints what was searched and the best candidates, unless the job is quiet
/// or there is no new result.
void run_and_summarize(const JobSettings& job, const std::function<std::optional<SearchResult>(const Observer&)>& work);

/// Does that for a whole search. Throws InputError if the job has no output folder.
void search_and_summarize(JobSettings job);

/// The summary of one unit, whose candidates a merge may yet join or add to.
void print_unit_summary(const SearchResult& result, const UnitLabel& label, const std::filesystem::path& folder);

} // namespace ozma
