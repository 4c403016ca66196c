// From a dedisperser's series and hits to events.
#pragma once

#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dm_plan/event.hpp"

namespace ozma::dispersed {

/// For so many bins of an octave's series, each of which has this shape. A score of 1 is at the threshold.
BoxcarScales boxcar_scales(const Octave& octave, std::size_t bins, double gamma_shape);

/// Each stretch of starts at which a boxcar crosses gives its best. `common` has the series' start and its DM. The
/// series loses its baseline.
std::vector<Event> events_in(std::span<float> series, const Octave& octave, const BoxcarScales& scaling,
                             double gamma_shape, Event common);

/// Those of the fine trials' hits that lie in the chunk, and cross in spite of its gains.
std::vector<Event> events_of(std::span<const Hit> hits, const DmPlan& plan, const Chunk& chunk);

} // namespace ozma::dispersed
