#include "fft/chirp_plan.hpp"

#include <algorithm>

namespace ozma::fft {
namespace {

Transform with_listed_chirps(Transform transform) {
    transform.listed_chirps = true;
    return transform;
}

} // namespace

ChirpPlan::ChirpPlan(Device& device, Transform transform)
    : passes_(device, with_listed_chirps(std::move(transform)), Sink::store, {}) {}

void ChirpPlan::enqueue(const Queue& queue, const ChirpBatch& batch) {
    Sequence sequence(queue);
    for (std::size_t done = 0; done < batch.count; done += passes_.max_frames(true)) {
        const Input input{.samples = {batch.samples()},
                          .list = batch.list(),
                          .first = batch.first + done,
                          .count = std::min(passes_.max_frames(true), batch.count - done)};
        const StoreSink sink{{batch.spectra()}, done};
        passes_.enqueue(sequence, input, input.count, sink, &sink);
    }
}

} // namespace ozma::fft
