// How the pulse search's findings grow: by a run's candidates, or by a part's findings.
#pragma once

#include "pipeline/search/pulse/clusters.hpp"
#include "pipeline/search/pulse/folding.hpp"
#include "pipeline/search/pulse/schedule.hpp"

namespace ozma::pulse {

/// Of all runs' candidates, it keeps the `most` strongest and perhaps some more.
void add_pulses(Clusters& clusters, const Source& source, std::size_t most, Findings& findings);
void add_sources(std::span<const Periodic> sources, const Source& source, Findings& findings);

/// Whether some run has as many periodic candidates as folding reports.
bool has_most_sources(const Findings& findings);

/// Throws InputError if the part's findings do not fit the schedule.
void add_part(const Findings& own, const Schedule& schedule, Findings& all);

} // namespace ozma::pulse
