#include "pipeline/search/pulse/source.hpp"

namespace ozma::pulse {

IndexRange Source::ticks_for(std::uint64_t chunk) const {
    const std::uint64_t first = chunk * plan.chunk_ticks;
    if (const std::optional<Coherent>& coherent = plan.coherent)
        return window_at(first - std::min<std::uint64_t>(coherent->lead, first),
                         plan.chunk_ticks - coherent->step + coherent->size, plan.band);
    return window_at(first, plan.chunk_ticks, plan.band);
}

void Source::read(IndexRange ticks, Bytes& bytes) const {
    const RecordingInfo& info = recording.info;
    const std::size_t tick_samples = plan.band.tick_samples();
    bytes.lanes.resize(run.lanes.size());
    ReadRequest request{info.plane_bytes(run.first_sample + ticks.first * tick_samples), {}, {}};
    for (std::size_t lane = 0; lane < run.lanes.size(); ++lane) {
        bytes.lanes[lane].resize(info.plane_bytes(ticks.size() * tick_samples));
        request.planes.push_back(axes.lanes()[run.lanes.first + lane].plane);
        request.buffers.emplace_back(bytes.lanes[lane]);
    }
    bytes.gaps = recording.read(request);
}

} // namespace ozma::pulse
