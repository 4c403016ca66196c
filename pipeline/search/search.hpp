#pragma once

#include "pipeline/search/result.hpp"
#include "pipeline/search/settings.hpp"

namespace ozma {

/// What a search of this recording covers. Throws InputError if the settings do not fit the recording.
Axes search_axes(const RecordingInfo& info, const SearchSettings& settings);

/// Searches a recording on the device that the settings choose.
///
/// If an OpenCL device fails or disagrees with FFTW, the search starts again on FFTW, with a warning. Under
/// `settings.machine.verify` the DeviceError is thrown instead.
SearchResult search(const Recording& recording, const SearchSettings& settings, const Observer& observer = {});

/// Any search but MultiBeam, on a given backend, whatever `settings.machine.device` says.
SearchResult search_on(std::unique_ptr<Backend> backend, const Recording& recording, const SearchSettings& settings,
                       const Observer& observer = {});

} // namespace ozma
