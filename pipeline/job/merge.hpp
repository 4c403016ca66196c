#pragma once

#include "config/job.hpp"
#include "pipeline/result/result.hpp"

namespace ozma {

/// Makes a whole job's result from those of its units, and writes it to `asked.output`. Each path is a unit's result or
/// a folder of them. Returns nothing if `asked` is to resume and the result is already there. Throws InputError.
std::optional<SearchResult> merge_units(const std::vector<std::filesystem::path>& paths, const JobSettings& asked,
                                        const Observer& observer);

} // namespace ozma
