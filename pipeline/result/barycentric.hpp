// Candidates' periods and times at the barycentre of the solar system.
#pragma once

#include "pipeline/core/observer.hpp"
#include "pipeline/result/result.hpp"

#include <optional>

namespace ozma {

/// Fills in the barycentric fields of the rows that have a DM, as far as the recording says enough.
void add_barycentric(SearchResult& result, const Observer& observer = {});

/// How much earlier than at `hz` a pulse comes at infinite frequency, on this recording's time axis. Empty if the sky
/// frequency is unknown.
std::optional<double> dispersion_delay_s(const RecordingInfo& info, double dm, double hz);

} // namespace ozma
