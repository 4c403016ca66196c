// Pictures of single dispersed pulses.
#pragma once

#include "pipeline/search/pulse/pictures/traces.hpp"

namespace ozma::pictures {

Effort pulse_effort(const PulseRun& pulse_run, const Candidate& pulse);
/// The sweep, the same dedispersed, the profile, and the plane of DM and time.
Picture pulse_picture(const PulseRun& pulse_run, const Candidate& pulse);

} // namespace ozma::pictures
