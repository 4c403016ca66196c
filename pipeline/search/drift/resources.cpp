#include "pipeline/search/drift/resources.hpp"

#include "fft/device.hpp"
#include "pipeline/search/drift/candidates.hpp"
#include "pipeline/stages/track_sum/checked_window.hpp"
#include "pipeline/stages/track_sum/device_window.hpp"
#include "pipeline/stages/track_sum/host_window.hpp"
#include "pipeline/stages/track_sum/row_maker.hpp"
#include "pipeline/stages/track_sum/track_sums.hpp"

#include <fmt/core.h>

namespace ozma::drift {
namespace {

constexpr std::size_t usual_tile_bytes = std::size_t{16} << 20;
constexpr std::size_t most_tile_bytes = std::size_t{64} << 20;
// A window that holds more than one tile's lanes gains only by giving more threads work.
constexpr std::uint64_t ample_window_bytes = std::uint64_t{256} << 20;
// Pinning the memory of a thread that feeds a GPU pays only if it reads about this much.
constexpr std::uint64_t bytes_per_feeder = std::uint64_t{400} << 20;
constexpr std::uint64_t fewest_feeders = 4;

Checks checks_of(const ExecutionOptions& execution) {
    return execution.verify ? Checks::all : Checks::sampled;
}

} // namespace

TileShape tile_shape(const Axes& survey_axes, const TrackPlan& plan, bool with_peaks) {
    const RecordingInfo& info = survey_axes.recording();
    TileShape shape = search_tile_shape(survey_axes);
    while (!with_peaks && info.group_bytes(shape.samples) > usual_tile_bytes && shape.samples > survey_axes.fft_size())
        shape.samples /= 2;
    shape.samples = std::max(shape.samples, plan.row_spectra * plan.axes.fft_size());
    shape.fewest_samples = std::min(shape.fewest_samples, plan.axes.fft_size());
    shape.lanes = std::clamp<std::size_t>(most_tile_bytes / info.group_bytes(shape.samples), 1, shape.lanes);
    shape.joins_runs = false;
    return shape;
}

Resources share_memory(const TrackPlan& plan, const SurveyPlan& survey, const Backend& backend,
                       const ExecutionOptions& execution, const Observer& observer) {
    const fft::Device* const device = backend.opencl_device();
    const auto margin = static_cast<std::size_t>(plan.margin);
    const std::size_t tile_columns = survey.tiling.shape().lanes * plan.axes.recording().group_channels *
                                     (plan.axes.bins() * plan.bin_columns + 2 * margin);
    const std::size_t all = plan.layout.all().size() + 2 * margin;
    const std::size_t least = std::min(plan.least_window(), all);
    std::size_t most =
        std::min(all, std::max<std::size_t>(tile_columns + plan.least_window(), ample_window_bytes / plan.bytes(1)));

    MemoryNeeds needs = survey.memory_needs();
    needs.way_to_less = plan.stored() ? "lower --max-drift or choose fewer --channels"
                                      : "raise --resolution, lower --max-drift or choose fewer --channels";
    if (!execution.memory_bytes && plan.bytes(least) > needs.usual_limit)
        throw MemoryError(fmt::format("this job needs over {} MB of memory; allow that with --memory, or {}",
                                      plan.bytes(least) / 1'000'000, needs.way_to_less),
                          plan.bytes(least));
    needs.fixed += plan.memory_bytes() + idle_driver_bytes(backend);
    needs.per_thread += static_cast<std::uint64_t>(to_double(plan.rows * sizeof(float)) * 2.5 * surroundings *
                                                   plan.cell(plan.max_slope));
    if (device == nullptr || execution.verify)
        needs.per_thread += RowMaker::memory_bytes(plan) + TrackSums::memory_bytes(plan);
    if (device != nullptr) {
        needs.fixed += device_window_bytes(*device, plan) + check_bytes(plan, checks_of(execution));
        most = std::min(most, device_capacity(*device, plan));
        if (most < least)
            throw DeviceError("it has too little memory for this drift search");
    }
    const std::size_t cores = execution.threads.value_or(available_cores());
    const auto with_threads = [&](std::size_t capacity) {
        const Parallelism parallelism = fit_in_memory(needs, backend, execution, observer);
        return Resources{capacity, parallelism, std::min(parallelism.threads, cores)};
    };
    const bool window_on_host = device == nullptr || !device->has_own_memory();
    needs.fixed += window_on_host ? plan.bytes(least) : 0;
    // Few jobs have so many candidates, so they never get one refused, and leave it at least half of what is spare.
    if (execution.memory_bytes)
        needs.fixed +=
            std::min(CandidateList::memory_bytes(survey.settings), spare_memory(needs, backend, execution) / 2);
    if (!window_on_host) {
        Resources resources = with_threads(most);
        if (std::size_t& feeders = resources.parallelism.threads; !execution.verify)
            feeders = std::min<std::size_t>(feeders, std::max(plan.axes.bytes() / bytes_per_feeder, fewest_feeders));
        return resources;
    }

    // Threads come first, with up to two thirds of what the least window leaves. A second one may take it all.
    const std::uint64_t spare = spare_memory(needs, backend, execution);
    const std::uint64_t second_thread = needs.thread_bytes() <= spare ? needs.thread_bytes() : 0;
    const std::uint64_t for_threads =
        std::min((cores - 1) * needs.thread_bytes(), std::max(spare * 2 / 3, second_thread));
    const std::size_t capacity = std::min<std::uint64_t>(most, least + (spare - for_threads) / plan.bytes(1));
    needs.fixed += plan.bytes(capacity - least);
    return with_threads(capacity);
}

std::unique_ptr<PowerWindow> make_power_window(const TrackPlan& plan, const Resources& resources,
                                               const Backend& backend, const ExecutionOptions& execution) {
    if (fft::Device* const device = backend.opencl_device())
        return with_checks(make_device_window(*device, plan, resources.capacity), plan, checks_of(execution),
                           resources.cores);
    return std::make_unique<HostPowerWindow>(plan, resources.capacity, resources.cores,
                                             scratch_folder(execution.scratch_folder));
}

} // namespace ozma::drift
