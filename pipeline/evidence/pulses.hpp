// Pictures of dispersed pulses, single and periodic.
#pragma once

#include "pipeline/evidence/traces.hpp"

namespace ozma::evidence {

Sky sky_of(const Subject& subject, const Axes& axes, const Candidate& pulse);

Effort pulse_effort(const Sky& sky, const Candidate& pulse);
/// The sweep, the same dedispersed, the profile, and the plane of DM and time.
Picture pulse_picture(const Sky& sky, const Candidate& pulse);

Effort fold_effort(const Sky& sky, const Candidate& periodic);
/// The folded profile, and phase against time and against frequency.
Picture fold_picture(const Sky& sky, const Candidate& periodic);

} // namespace ozma::evidence
