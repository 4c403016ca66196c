// How the pulse search's findings grow: by a run's candidates, or by a part's findings.
#pragma once

#include "pipeline/search/pulse/clusters.hpp"
#include "pipeline/search/pulse/findings.hpp"
#include "pipeline/search/pulse/schedule.hpp"
#include "pipeline/stages/fold/folding.hpp"

namespace ozma::pulse {

/// Of all runs' candidates, it keeps the `most` strongest and perhaps some more.
void add_pulses(Clusters& clusters, const dispersed::RunInput& source, std::size_t most, PulseFindings& findings);
void add_sources(std::span<const dispersed::Periodic> sources, const dispersed::RunInput& source,
                 PulseFindings& findings);

/// Whether some run has as many periodic candidates as folding reports.
bool has_most_sources(const PulseFindings& findings);

/// Throws InputError if the part's findings do not fit the schedule.
void add_part(const PulseFindings& own, const Schedule& schedule, PulseFindings& all);

} // namespace ozma::pulse
