#include "pipeline/stages/condition/condition.hpp"

namespace ozma::dispersed {

IndexRange RunInput::samples_for(std::uint64_t chunk) const {
    const std::uint64_t first = chunk * plan.chunk_samples;
    if (const std::optional<Coherent>& coherent = plan.coherent)
        return window_at(first - std::min<std::uint64_t>(coherent->lead, first),
                         plan.chunk_samples - coherent->step + coherent->size, plan.band);
    return window_at(first, plan.chunk_samples, plan.band);
}

Slice RunInput::slice_for(std::uint64_t chunk) const {
    const IndexRange own = samples_for(chunk);
    const std::size_t values = plan.band.values_per_sample();
    return {run.lanes, {run.first_sample + own.first * values, run.first_sample + own.end * values}};
}

void condition(const RunInput& input, std::uint64_t index, SliceBytes& bytes, Workspace& workspace, Chunk& chunk) {
    (input.noise ? condition_spectra : condition_voltages)(input, index, bytes, workspace, chunk);
}

} // namespace ozma::dispersed
