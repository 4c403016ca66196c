#include "pipeline/diagnostics/tuner.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/stages/spectra/test_input.hpp"

namespace ozma {
namespace {

// A later candidate must beat the best so far by more than timings scatter, so the default wins a tie.
constexpr double least_gain = 1.02;
constexpr std::size_t short_batch = 5; // frames; few enough that their sums meet the usual error bound

// Times a layout, and returns it with an error that the work's bound applies to.
using Measure = std::function<Speed(const fft::Layout&)>;

std::optional<Trial> best_of(const fft::Device& device, const fft::Workload& work, double bound, const Measure& measure,
                             const std::function<void(const Trial&)>& report) {
    std::optional<Trial> best;
    const auto attempt = [&](const fft::Layout& layout) {
        Trial trial{layout};
        try {
            trial.speed = measure(layout);
            if (!(trial.speed.error <= bound))
                trial.fault = "it disagrees with FFTW";
        } catch (const cl::Error& error) {
            trial.fault = fft::describe(error);
        }
        report(trial);
        if (trial.fault.empty() &&
            (!best || trial.speed.seconds_per_frame * least_gain < best->speed.seconds_per_frame))
            best = trial;
    };
    for (const fft::Layout& layout : layouts_to_time(device, work))
        attempt(layout);
    for (const fft::Layout& layout : smaller_layouts(device, work))
        if (!best)
            attempt(layout);
    if (best && !remember_layout(device, work, best->layout))
        throw std::runtime_error(
            "the result cannot be written to the cache folder; set OZMA_CACHE_DIR to one with room");
    return best;
}

} // namespace

std::optional<Trial> tune(fft::Device& device, const fft::Transform& transform, fft::Sink sink, std::size_t frames,
                          const std::function<void(const Trial&)>& report) {
    const double bound = error_bound(transform.points());
    if (sink == fft::Sink::store) {
        const std::vector<std::byte> samples = random_frames(transform, frames);
        const DeviceBatch batch(device, {transform, frames, samples});
        const Measure measure = [&](const fft::Layout& layout) {
            Speed speed = time_transform(device, batch, layout);
            speed.error =
                worse(speed.error, measure_transform(device, transform, {}, {.frames = 1, .layout = layout}).error);
            return speed;
        };
        return best_of(device, workload_of(device, transform, sink, frames), bound, measure, report);
    }

    const PeaksBatch batch(device, transform, frames);
    const PeaksBatch start(device, transform, std::min(frames, short_batch));
    const Measure measure = [&](const fft::Layout& layout) {
        Speed speed = batch.time(device, layout);
        if (speed.error <= long_sums_bound)
            speed.error = start.time(device, layout).error;
        return speed;
    };
    return best_of(device, workload_of(device, transform, sink, fft::many_frames), 2 * bound, measure, report);
}

} // namespace ozma
