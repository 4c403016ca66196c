#pragma once

#include "pipeline/search/observer.hpp"
#include "pipeline/search/result.hpp"
#include "pipeline/search/settings.hpp"

namespace ozma {

/// The FFT size that a search of this recording uses. Throws InputError if the recording is too short for it.
std::size_t choose_fft_size(const RecordingInfo& info, const SearchSettings& settings);

/// Searches a recording on the device that the settings choose.
///
/// If an OpenCL device fails or disagrees with FFTW, the search starts again on FFTW, with a warning. Under
/// `settings.verify` the DeviceError is thrown instead.
SearchResult search(const Recording& recording, const SearchSettings& settings, const Observer& observer = {});

/// The same on a given backend, whatever `settings.device` says.
SearchResult search_on(std::unique_ptr<Backend> backend, const Recording& recording, const SearchSettings& settings,
                       const Observer& observer = {});

} // namespace ozma
