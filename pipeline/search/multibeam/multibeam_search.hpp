// SETI@home's search of a MultiBeam work unit.
#pragma once

#include "pipeline/search/result.hpp"
#include "pipeline/search/settings.hpp"

namespace ozma::multibeam {

/// Throws InputError unless the recording is a whole work unit, read as its header says, that can be searched.
void check_unit(const RecordingInfo& info, const Selection& selection);

/// Adds the unit's signals to `result`, which describes the same recording.
void search_unit(const Recording& recording, const SearchSettings& settings, const Observer& observer,
                 SearchResult& result);

} // namespace ozma::multibeam
