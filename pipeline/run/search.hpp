#pragma once

#include "pipeline/result/result.hpp"
#include "pipeline/storage/checkpoints.hpp"
#include "pipeline/stream/search_settings.hpp"

namespace ozma {

/// Searches a recording on the device that the settings choose. If they choose several, each takes an equal part.
/// SearchPlan::scan says what happens if one fails.
SearchResult search(const Recording& recording, const SearchSettings& settings, const Observer& observer = {},
                    const CheckpointSettings& checkpoints = {});

/// Has each search draw its top candidates, for which it reads the samples around them again. Without a `count`, those
/// that would take long beside the search are left out.
std::vector<Picture> pictures_of(const SearchResult& result, const Recording& recording, const SearchSettings& settings,
                                 std::optional<std::size_t> count, const Observer& observer = {});

} // namespace ozma
