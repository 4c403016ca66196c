#include "fft/power_plan.hpp"

#include <algorithm>
#include <stdexcept>

namespace ozma::fft {
namespace {

// Enough runs to fill the device once. More would only add sums to write and collect.
std::size_t runs_to_fill(const Device& device, const Transform& transform) {
    constexpr std::size_t points_per_compute_unit = 16384;
    constexpr std::size_t most = 256;
    const std::size_t runs = device.compute_units() * points_per_compute_unit / (transform.size * transform.streams);
    return std::clamp<std::size_t>(runs, 1, most);
}

} // namespace

PowerPlan::PowerPlan(Device& device, const Transform& transform, Band band)
    : size_(transform.size), streams_(transform.streams), band_(band), passes_(device, transform, Sink::power),
      max_runs_(runs_to_fill(device, transform)), arrange_weights_(passes_.sink_program(), "arrange_weights"),
      collect_rows_(passes_.sink_program(), "collect_rows"),
      weights_(device.make_buffer(streams_ * size_ * sizeof(float))),
      run_sums_(device.make_buffer(max_runs_ * streams_ * size_ * sizeof(float))) {
    if (band.bins == 0 || band.bins > size_ || band.first_bin >= size_)
        throw std::invalid_argument("the band must lie within the spectrum");
}

void PowerPlan::enqueue(const cl::CommandQueue& queue, const PowerBatch& batch) {
    if (batch.frames == 0 || batch.row_frames == 0)
        throw std::invalid_argument("a batch and its rows need at least one frame");

    queue.enqueueFillBuffer(batch.peaks, batch.threshold, 0, batch.frames * streams_ * sizeof(float));
    set_arguments(arrange_weights_, 0, batch.weights, static_cast<cl_uint>(band_.first_bin),
                  static_cast<cl_uint>(band_.bins), weights_);
    queue.enqueueNDRangeKernel(arrange_weights_, cl::NullRange, {size_, streams_});

    // Each part is some whole rows or, if a row is more than the passes take at once, a piece of one row.
    const std::size_t whole_rows = std::min(max_runs_, passes_.max_frames() / batch.row_frames);
    for (std::size_t first = 0; first < batch.frames;) {
        const std::size_t most = whole_rows > 0
                                     ? whole_rows * batch.row_frames
                                     : std::min(passes_.max_frames(), batch.row_frames - first % batch.row_frames);
        const std::size_t count = std::min(most, batch.frames - first);
        enqueue_part(queue, batch, first, count);
        first += count;
    }
}

void PowerPlan::enqueue_part(const cl::CommandQueue& queue, const PowerBatch& batch, std::size_t first,
                             std::size_t count) {
    const std::size_t row_frames = std::min(batch.row_frames, count);
    const std::size_t rows = divide_up(count, row_frames);
    const std::size_t steps = divide_up(row_frames, max_runs_ / rows);
    const std::size_t row_runs = divide_up(row_frames, steps);

    passes_.enqueue(queue, {.samples = batch.samples, .list = batch.frame_list, .first = first, .count = count},
                    rows * row_runs, static_cast<cl_uint>(row_frames), static_cast<cl_uint>(row_runs), weights_,
                    batch.threshold, run_sums_, batch.peaks, static_cast<cl_uint>(first));

    set_arguments(collect_rows_, 0, run_sums_, static_cast<cl_uint>(row_runs), static_cast<cl_uint>(band_.first_bin),
                  batch.rows, static_cast<cl_uint>(first / batch.row_frames),
                  static_cast<cl_uint>(first % batch.row_frames != 0));
    queue.enqueueNDRangeKernel(collect_rows_, cl::NullRange, {band_.bins, streams_, rows});
}

} // namespace ozma::fft
