#include "fft/detect_plan.hpp"

#include <algorithm>
#include <stdexcept>

namespace ozma::fft {
namespace {

const Transform& detectable(const Transform& transform) {
    if (transform.chirp_frames == 0 || transform.streams != 1)
        throw std::invalid_argument("detection takes chirps and a single stream");
    return transform;
}

} // namespace

DetectPlan::DetectPlan(Device& device, const Transform& transform)
    : chirp_frames_(transform.chirp_frames), passes_(device, detectable(transform), Sink::detect, {}) {}

void DetectPlan::enqueue(const Queue& queue, const DetectBatch& batch) {
    Sequence sequence(queue);
    const std::size_t frames = batch.count * chirp_frames_;
    for (std::size_t done = 0; done < frames; done += passes_.max_frames()) {
        const Input input{.samples = {batch.samples()},
                          .list = batch.chirps(),
                          .first = batch.first * chirp_frames_ + done,
                          .count = std::min(passes_.max_frames(), frames - done)};
        passes_.enqueue(sequence, input, input.count,
                        DetectSink{batch.powers(), done, batch.weights(), batch.threshold, batch.peaks(), batch.first});
    }
}

} // namespace ozma::fft
