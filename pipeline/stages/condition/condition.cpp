#include "pipeline/stages/condition/condition.hpp"

namespace ozma::dispersed {

namespace {

// A chunk, with the overlap that its filters need.
std::size_t overlapped_samples(const DmPlan& plan) {
    return plan.chunk_samples + (plan.coherent ? plan.coherent->size - plan.coherent->step : 0);
}

} // namespace

// A window's start is rounded down to a whole cell.
std::size_t max_slice_samples(const DmPlan& plan) {
    return overlapped_samples(plan) + cell_samples;
}

IndexRange RunInput::samples_for(std::uint64_t chunk) const {
    const std::uint64_t first = chunk * plan.chunk_samples;
    const std::uint64_t lead = plan.coherent ? std::min<std::uint64_t>(plan.coherent->lead, first) : 0;
    return window_at(first - lead, overlapped_samples(plan), plan.band);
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
