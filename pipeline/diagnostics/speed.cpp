#include "pipeline/diagnostics/speed.hpp"

#include "pipeline/compute/buffers.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/spectra/fftw_power.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stages/spectra/test_input.hpp"

#include <algorithm>
#include <chrono>
#include <numeric>

namespace ozma {
namespace {

double seconds_per_frame(const fft::Queue& queue, std::size_t frames, const std::function<void()>& launch) {
    return seconds_per_launch(launch, [&] { queue.finish(); }) / to_double(frames);
}

double seconds_to_copy(const fft::Device& device, const cl::Buffer& buffer) {
    const std::size_t bytes = buffer.getInfo<CL_MEM_SIZE>();
    const cl::Buffer copy = device.make_buffer(bytes);
    const fft::Queue queue = device.make_queue();
    return seconds_per_frame(queue, 1, [&] { queue.enqueueCopyBuffer(buffer, copy, 0, 0, bytes); });
}

double error_of(const fft::Queue& queue, const cl::Buffer& buffer, std::span<const float> expected) {
    std::vector<float> found(expected.size());
    queue.enqueueReadBuffer(buffer, CL_TRUE, 0, expected.size_bytes(), found.data());
    return relative_error(found, expected);
}

} // namespace

double seconds_per_launch(const std::function<void()>& launch, const std::function<void()>& finish) {
    const auto round = [&](std::size_t launches) {
        const auto start = std::chrono::steady_clock::now();
        for (std::size_t i = 0; i < launches; ++i)
            launch();
        finish();
        return seconds_since(start) / to_double(launches);
    };
    constexpr double round_s = 0.02;
    round(1);
    const auto launches = static_cast<std::size_t>(std::clamp(round_s / round(1), 1.0, 1000.0));
    std::array<double, 7> times{};
    std::ranges::generate(times, [&] { return round(launches); });
    std::ranges::sort(times);
    return times[times.size() / 2];
}

std::size_t usual_batch(const fft::Device& device, const fft::Transform& transform) {
    const std::size_t samples = std::max<std::size_t>(std::size_t{1} << (device.is_gpu() ? 27 : 20),
                                                      2 * fft::points_per_compute_unit * device.compute_units());
    return fft::divide_up(std::min(samples, device.max_buffer_bytes() / fft::cf32.bytes(4)), transform.frame_samples());
}

Speed time_launches(const DeviceBatch& batch, const std::function<void()>& launch) {
    batch.clear_output();
    const double seconds = seconds_per_frame(batch.queue, batch.frames().count, launch);
    return {seconds, batch.error(Coverage::spread)};
}

Speed time_transform(fft::Device& device, const DeviceBatch& batch, const std::optional<fft::Layout>& layout) {
    fft::Plan plan(device, batch.frames().transform, {batch.frames().count, layout});
    Speed speed = time_launches(batch, [&] { plan.enqueue(batch.queue, batch.batch); });
    speed.layout = describe(plan.layout());
    return speed;
}

double copy_seconds_per_frame(const fft::Device& device, const DeviceBatch& batch) {
    batch.queue.finish();
    return seconds_to_copy(device, batch.output[0]) / to_double(batch.frames().count);
}

TransferSpeed time_with_transfers(fft::Device& device, const Frames& frames) {
    const fft::Transform& transform = frames.transform;
    const fft::Queue queue = device.make_queue();
    TwinBuffer<std::byte> samples(device, queue, transform.input_bytes(frames.count));
    TwinBuffer<std::complex<float>> spectra(device, queue, frames.count * transform.frame_outputs());
    std::ranges::copy(frames.samples.first(samples.on_host().size()), samples.on_host().begin());
    fft::Plan plan(device, transform, {frames.count});

    const auto time = [&](bool with_transform) {
        return seconds_per_frame(queue, frames.count, [&] {
            samples.upload(samples.on_host().size());
            if (with_transform)
                plan.enqueue(queue, {{samples.on_device()()}, {spectra.on_device()()}, frames.count});
            spectra.download(spectra.on_host().size());
        });
    };
    const double seconds = time(true);
    const ReadSpectra read = [&](std::size_t frame, std::span<std::complex<float>> bins) {
        std::ranges::copy(spectra.on_host().subspan(frame * bins.size(), bins.size()), bins.begin());
    };
    return {{seconds, spectra_error(frames, read, Coverage::spread), describe(plan.layout())}, time(false)};
}

std::size_t tile_frames(const fft::Transform& transform) {
    RecordingInfo info;
    info.sample_format = transform.format;
    info.polarizations = transform.streams;
    info.samples = std::uint64_t{1} << 40;
    info.sample_rate_hz = 1;
    return search_tile_shape(Axes(info, transform.size)).samples / transform.size;
}

PeaksBatch::PeaksBatch(const fft::Device& device, const fft::Transform& transform, std::size_t frames)
    : transform_(transform), band_{transform.size / 2, transform.size} {
    const SpectraSpec spec{transform, band_, frames};
    const std::vector<std::byte> samples = random_frames(transform, frames);
    std::vector<std::uint32_t> list(frames);
    std::iota(list.begin(), list.end(), 0);
    const float threshold = peak_floor(transform.size);

    // The search's weights are the reciprocals of a baseline. This one has a ripple, so that a wrong index shows.
    FftwPower<double> reference(spec);
    std::vector<float> weights(spec.row_size());
    const std::span<const std::uint32_t> some = std::span(list).first(std::min<std::size_t>(frames, 64));
    const std::span<const float> sums = reference.power(samples, {some, some.size(), weights}).rows;
    const double mean = std::reduce(sums.begin(), sums.end(), 0.0) / to_double(sums.size() * some.size());
    for (std::size_t i = 0; i < weights.size(); ++i)
        weights[i] = static_cast<float>((0.97 + 0.01 * to_double(i % 7)) / mean);

    // The reference sums in floats too, so it takes a few frames at a time.
    std::vector<double> totals(spec.row_size());
    for (std::size_t first = 0; first < frames; first += some.size()) {
        const auto part = std::span<const std::uint32_t>(list).subspan(first, std::min(some.size(), frames - first));
        const Power power = reference.power(samples, {part, part.size(), weights, threshold});
        std::ranges::transform(totals, power.rows, totals.begin(), std::plus{});
        peaks_.insert(peaks_.end(), power.peaks.begin(), power.peaks.end());
    }
    sums_.assign(totals.begin(), totals.end());

    batch_ = {.samples = device.make_buffer(samples),
              .frame_list = device.make_buffer(list),
              .frames = frames,
              .row_frames = frames,
              .weights = device.make_buffer(weights),
              .threshold = threshold,
              .rows = device.make_buffer(sums_.size() * sizeof(float)),
              .peaks = device.make_buffer(peaks_.size() * sizeof(float))};
}

Speed PeaksBatch::time(fft::Device& device, const std::optional<fft::Layout>& layout) const {
    fft::PowerPlan plan(device, transform_, band_, {.layout = layout});
    const fft::Queue queue = device.make_queue();
    for (const cl::Buffer& result : {batch_.rows, batch_.peaks})
        fill_with_nan(queue, result);
    const double seconds = seconds_per_frame(queue, batch_.frames, [&] { plan.enqueue(queue, batch_); });
    return {seconds, worse(error_of(queue, batch_.rows, sums_), error_of(queue, batch_.peaks, peaks_)),
            describe(plan.layout())};
}

double PeaksBatch::copy_seconds_per_frame(const fft::Device& device) const {
    return seconds_to_copy(device, batch_.samples) / to_double(batch_.frames);
}

double fftw_seconds_per_frame(const fft::Transform& transform) {
    Fftw<float> fft(transform.size, true, FftwEffort::measure, transform.rows);
    fill_with_random_samples(fft::cf32, std::as_writable_bytes(fft.input()));
    return seconds_per_launch([&] { fft.run(); });
}

} // namespace ozma
