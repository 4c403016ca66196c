// From a back end's series and hits to events.
#pragma once

#include "pipeline/search/pulse/dedisperser.hpp"
#include "pipeline/search/pulse/event.hpp"

namespace ozma::pulse {

/// For so many bins of an octave's series, each of which has this shape. A score of 1 is at the threshold.
Screen screen_for(const Octave& octave, std::size_t bins, double shape);

/// Each stretch of starts at which a boxcar crosses gives its best. `common` has the series' start and its DM. The
/// series loses its baseline.
std::vector<Event> events_in(std::span<float> series, const Octave& octave, const Screen& screen, double shape,
                             Event common);

/// Those of the fine trials' hits that lie in the chunk, and cross in spite of its gains.
std::vector<Event> events_of(std::span<const Hit> hits, const Plan& plan, const Chunk& chunk);

} // namespace ozma::pulse
