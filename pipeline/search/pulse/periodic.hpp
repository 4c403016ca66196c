// Turns the sources that folding and the Fourier search have found into candidates.
#pragma once

#include "pipeline/search/pulse/findings.hpp"

namespace ozma::pulse {

void add_sources(std::span<const dispersed::Periodic> sources, const dispersed::RunInput& input,
                 PulseFindings& findings);

/// For merged parts whose recording is not at hand.
void add_unrefined_sources(const RunCrossings& crossings, const RunPlan& planned, const dispersed::RunInput& input,
                           PulseFindings& findings);

/// Whether some run has as many periodic candidates as folding reports.
bool has_max_sources(const PulseFindings& findings);

/// Throws InputError if a part's periodic crossings do not fit their run, which must be one of the schedule's.
void check_periods(const RunCrossings& crossings, const Schedule& schedule);

} // namespace ozma::pulse
