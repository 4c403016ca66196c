#pragma once

#include "pipeline/result/result.hpp"
#include "pipeline/storage/checkpoints.hpp"
#include "pipeline/stream/search_settings.hpp"

namespace ozma {

/// Searches a recording on the device that the settings choose. If they choose several, each takes an equal part.
/// SearchPlan::scan says what happens if one fails.
SearchResult search(const Recording& recording, const SearchSettings& settings, const Observer& observer = {},
                    const CheckpointSettings& checkpoints = {});

/// The same on a given backend, whatever `settings.machine.device` says.
SearchResult search_on(std::unique_ptr<Backend> backend, const Recording& recording, const SearchSettings& settings,
                       const Observer& observer = {});

} // namespace ozma
