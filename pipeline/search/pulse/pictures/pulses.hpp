// Pictures of dispersed pulses, single and periodic.
#pragma once

#include "pipeline/search/pulse/pictures/traces.hpp"

namespace ozma::pictures {

/// The run in which a candidate lies.
PulseRun run_holding(const PictureContext& context, const Axes& axes, const Candidate& pulse);

Effort pulse_effort(const PulseRun& pulse_run, const Candidate& pulse);
/// The sweep, the same dedispersed, the profile, and the plane of DM and time.
Picture pulse_picture(const PulseRun& pulse_run, const Candidate& pulse);

Effort fold_effort(const PulseRun& pulse_run, const Candidate& periodic);
/// The folded profile, and phase against time and against frequency.
Picture fold_picture(const PulseRun& pulse_run, const Candidate& periodic);

} // namespace ozma::pictures
