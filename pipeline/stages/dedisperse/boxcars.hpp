// The single-pulse search: turns dedispersed series, and the fine trials' hits, into events.
#pragma once

#include "pipeline/stages/dedisperse/dedisperser.hpp"
#include "pipeline/stages/dm_plan/event.hpp"

namespace ozma::dispersed {

/// The scales for `bins` bins of an octave's series, each with this gamma shape. They put the threshold at a score of
/// 1.
BoxcarScales boxcar_scales(const Octave& octave, std::size_t bins, double gamma_shape);

/// Subtracts the series' baseline in place, and returns the best event of each stretch in which a boxcar crosses.
/// `common` gives the series' start time and DM.
std::vector<Event> events_in(std::span<float> series, const Octave& octave, const BoxcarScales& scaling,
                             double gamma_shape, Event common);

/// The events for the hits that lie in the chunk, and still cross once its gains are allowed for.
std::vector<Event> events_of(std::span<const Hit> hits, const DmPlan& plan, const Chunk& chunk);

} // namespace ozma::dispersed
