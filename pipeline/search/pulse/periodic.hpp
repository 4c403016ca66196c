// Turns the sources that folding has found into candidates.
#pragma once

#include "pipeline/search/pulse/findings.hpp"

namespace ozma::pulse {

void add_sources(std::span<const dispersed::Periodic> sources, const dispersed::RunInput& input,
                 PulseFindings& findings);

/// Whether some run has as many periodic candidates as folding reports.
bool has_max_sources(const PulseFindings& findings);

/// Throws InputError if a part's fold crossings do not fit their run, which must be one of the schedule's.
void check_folds(const RunCrossings& crossings, const Schedule& schedule);

} // namespace ozma::pulse
