#pragma once

#include "pipeline/stream/axes.hpp"
#include "pipeline/stream/search_settings.hpp"

namespace ozma {

/// What a search of this recording covers. Throws InputError if the settings do not fit the recording.
Axes search_axes(const RecordingInfo& info, const SearchSettings& settings);

} // namespace ozma
