#pragma once

#include "pipeline/search/result.hpp"
#include "pipeline/search/settings.hpp"

namespace ozma::drift {

/// Finds drifting narrowband signals; docs/drift.md explains the method. In the same pass, it makes the mean spectrum
/// and the waterfall on `axes`, and the peaks search if the settings have that. `noise` is for stored spectra.
SearchResult search_drift(std::unique_ptr<Backend> backend, const Recording& recording, const Axes& axes,
                          SearchSettings settings, const std::optional<StoredNoise>& noise, const Observer& observer);

} // namespace ozma::drift
