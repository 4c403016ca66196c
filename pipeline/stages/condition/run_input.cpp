#include "pipeline/stages/condition/run_input.hpp"

namespace ozma::dispersed {

IndexRange RunInput::samples_for(std::uint64_t chunk) const {
    const std::uint64_t first = chunk * plan.chunk_samples;
    if (const std::optional<Coherent>& coherent = plan.coherent)
        return window_at(first - std::min<std::uint64_t>(coherent->lead, first),
                         plan.chunk_samples - coherent->step + coherent->size, plan.band);
    return window_at(first, plan.chunk_samples, plan.band);
}

void RunInput::read(IndexRange samples, Bytes& bytes) const {
    const RecordingInfo& info = recording.info;
    const std::size_t values_per_sample = plan.band.values_per_sample();
    bytes.lanes.resize(run.lanes.size());
    ReadRequest request{info.group_bytes(run.first_sample + samples.first * values_per_sample), {}, {}};
    for (std::size_t lane = 0; lane < run.lanes.size(); ++lane) {
        bytes.lanes[lane].resize(info.group_bytes(samples.size() * values_per_sample));
        request.channel_groups.push_back(axes.lanes()[run.lanes.first + lane].channel_group);
        request.buffers.emplace_back(bytes.lanes[lane]);
    }
    bytes.gaps = recording.read(request);
}

} // namespace ozma::dispersed
