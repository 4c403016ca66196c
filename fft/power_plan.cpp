#include "fft/power_plan.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace ozma::fft {
namespace {

constexpr std::size_t max_row_runs = 256; // one work-item adds them up

// Enough runs to fill the device once. More would only add sums to write and collect.
std::size_t runs_to_fill(const Device& device, const Transform& transform) {
    constexpr std::size_t most = 16384;
    const std::size_t runs =
        device.compute_units() * points_per_compute_unit / (transform.core_points() * transform.streams);
    return std::clamp<std::size_t>(runs, 1, most);
}

} // namespace

PowerPlan::PowerPlan(Device& device, const Transform& transform, Band band, const Planning& planning)
    : size_(transform.core_points()), streams_(transform.streams), band_(band),
      passes_(device, transform, Sink::power, planning), max_runs_(runs_to_fill(device, transform)),
      prepare_(passes_.sink_program(), "prepare"), collect_rows_(passes_.sink_program(), "collect_rows"),
      weights_(device.make_buffer(streams_ * size_ * sizeof(float))),
      run_sums_(device.make_buffer(max_runs_ * streams_ * size_ * sizeof(float))) {
    if (band.bins == 0 || band.bins > size_ || band.first_bin >= size_)
        throw std::invalid_argument("the band must lie within the spectrum");
}

void PowerPlan::enqueue(const Queue& queue, const PowerBatch& batch) {
    if (batch.frames == 0 || batch.row_frames == 0)
        throw std::invalid_argument("a batch and its rows need at least one frame");

    constexpr std::size_t round_items = 256; // so that the driver can choose a good size of group
    if (batch.weights() != nullptr) {
        set_arguments(prepare_, 0, batch.weights, static_cast<cl_uint>(band_.first_bin),
                      static_cast<cl_uint>(band_.bins), weights_, static_cast<cl_uint>(batch.frames), batch.threshold,
                      batch.peaks);
        queue.launch(prepare_, round_up(std::max(size_, batch.frames) * streams_, round_items));
    }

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

void PowerPlan::enqueue_part(const Queue& queue, const PowerBatch& batch, std::size_t first, std::size_t count) {
    const std::size_t row_frames = std::min(batch.row_frames, count);
    const std::size_t rows = divide_up(count, row_frames);
    const std::size_t steps = divide_up(row_frames, std::min(max_runs_ / rows, max_row_runs));
    const std::size_t row_runs = divide_up(row_frames, steps);

    const float threshold = batch.weights() != nullptr ? batch.threshold : std::numeric_limits<float>::infinity();
    Sequence sequence(queue);
    passes_.enqueue(
        sequence,
        {.samples = {batch.samples()}, .list = batch.frame_list(), .first = batch.first_listed + first, .count = count},
        rows * row_runs, PowerSink{row_frames, row_runs, weights_(), threshold, run_sums_(), batch.peaks(), first});

    set_arguments(collect_rows_, 0, run_sums_, static_cast<cl_uint>(row_runs), static_cast<cl_uint>(band_.first_bin),
                  static_cast<cl_uint>(band_.bins), batch.rows, static_cast<cl_uint>(first / batch.row_frames),
                  static_cast<cl_uint>(first % batch.row_frames != 0));
    queue.launch(collect_rows_, {size_, streams_, rows});
}

} // namespace ozma::fft
