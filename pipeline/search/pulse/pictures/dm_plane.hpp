// A pulse's S/N against time (x) and DM (y). Times are those at the top of the band for the pulse's own DM, and other
// DMs turn about the middle of its sweep, so a pulse is a bow tie.
#pragma once

#include "pipeline/search/pulse/pictures/traces.hpp"

namespace ozma::pictures {

/// The rows on each side of the pulse's own DM. The furthest changes the sweep by half of the time that is shown.
inline constexpr std::size_t half_dms = 16;

/// `time` is centred on the pulse. `strips` are dedispersed, have the same bins, and reach twice as far.
Canvas plane_by_shifts(const PulseRun& pulse_run, const Candidate& pulse, const Scale& time, const Canvas& strips);

/// For voltages in which the pulse is too narrow for strips: `time` spans under a thousand samples.
Canvas plane_by_filters(const PulseRun& pulse_run, const Candidate& pulse, const Scale& time);
Effort effort_of_filters(const PulseRun& pulse_run, const Candidate& pulse);

} // namespace ozma::pictures
