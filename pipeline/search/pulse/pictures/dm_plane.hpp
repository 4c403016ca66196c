#pragma once

#include "pipeline/search/pulse/pictures/traces.hpp"

namespace ozma::pictures {

/// The DM-time plane shows a pulse's S/N against time (x) and DM (y). Other DMs pivot about the middle of the sweep, so
/// a pulse is a bow tie. There are `half_dms` rows on each side of the pulse's DM, and the furthest changes the sweep
/// by half of the time that is shown.
inline constexpr std::size_t half_dms = 16;

/// Makes the plane by shifting strips. `time` is centred on the pulse. `strips` are dedispersed, have the same bins,
/// and reach twice as far.
Canvas plane_by_shifts(const PulseRun& pulse_run, const Candidate& pulse, const Scale& time, const Canvas& strips);

/// Makes the plane with coherent filters, for a pulse that is too narrow for strips. `time` spans under a thousand
/// samples.
Canvas plane_by_filters(const PulseRun& pulse_run, const Candidate& pulse, const Scale& time);
Effort effort_of_filters(const PulseRun& pulse_run, const Candidate& pulse);

} // namespace ozma::pictures
