#include "pipeline/stages/condition/condition.hpp"

namespace ozma::dispersed {

namespace {

// Stored spectra get a margin on each side, so that a step or a burst on the border of a chunk is seen whole.
std::size_t lead_samples(const DmPlan& plan) {
    return plan.coherent ? plan.coherent->lead : fft::round_up(plan.chunk_samples / 16, cell_samples);
}

// A chunk, with its margins or the overlap that its filters need.
std::size_t overlapped_samples(const DmPlan& plan) {
    return plan.chunk_samples + (plan.coherent ? plan.coherent->size - plan.coherent->step : 2 * lead_samples(plan));
}

} // namespace

// A window's start is rounded down to a whole cell.
std::size_t max_slice_samples(const DmPlan& plan) {
    return overlapped_samples(plan) + cell_samples;
}

IndexRange RunInput::samples_for(std::uint64_t chunk) const {
    const std::uint64_t first = chunk * plan.chunk_samples;
    const std::uint64_t lead = std::min<std::uint64_t>(lead_samples(plan), first);
    return window_at(first - lead, overlapped_samples(plan), plan.band);
}

Slice RunInput::slice_for(std::uint64_t chunk) const {
    const IndexRange own = samples_for(chunk);
    const std::size_t values = plan.band.values_per_sample();
    return {run.lanes, {run.first_sample + own.first * values, run.first_sample + own.end * values}};
}

} // namespace ozma::dispersed
