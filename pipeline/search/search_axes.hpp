#pragma once

#include "pipeline/search/settings.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma {

/// What a search of this recording covers. Throws InputError if the settings do not fit the recording.
Axes search_axes(const RecordingInfo& info, const SearchSettings& settings);

} // namespace ozma
