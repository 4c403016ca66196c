#pragma once

#include "pipeline/search/result.hpp"
#include "pipeline/search/settings.hpp"

namespace ozma::pulse {

/// Throws InputError if the settings do not suit the recording.
void check_settings(const Axes& axes, const SearchSettings& settings);

/// The pulse search, and the peaks search if the settings have that too, in one pass. `noise` is for stored spectra.
SearchResult search_pulses(std::unique_ptr<Backend> backend, const Recording& recording, const Axes& axes,
                           SearchSettings settings, const std::optional<StoredNoise>& noise, const Observer& observer);

} // namespace ozma::pulse
