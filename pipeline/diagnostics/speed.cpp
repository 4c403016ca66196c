#include "pipeline/diagnostics/speed.hpp"

#include "fft/power_plan.hpp"
#include "pipeline/backend/fftw_power.hpp"
#include "pipeline/backend/test_input.hpp"
#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/number.hpp"
#include "pipeline/search/peaks/lane_scanner.hpp"

#include <algorithm>
#include <chrono>
#include <numeric>

namespace ozma {
namespace {

// The spectra in a full tile of a long recording.
std::size_t tile_frames(const fft::Transform& transform) {
    RecordingInfo info;
    info.sample_format = transform.format;
    info.polarizations = transform.streams;
    info.samples = std::uint64_t{1} << 40;
    info.sample_rate_hz = 1;
    return search_tile_shape(Axes(info, transform.size)).samples / transform.size;
}

} // namespace

double seconds_per_launch(const std::function<void()>& launch, const std::function<void()>& finish) {
    const auto round = [&](std::size_t launches) {
        const auto start = std::chrono::steady_clock::now();
        for (std::size_t i = 0; i < launches; ++i)
            launch();
        finish();
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / real(launches);
    };
    constexpr double round_s = 0.02;
    round(1);
    const auto launches = static_cast<std::size_t>(std::clamp(round_s / round(1), 1.0, 1000.0));
    std::array<double, 7> times{};
    std::ranges::generate(times, [&] { return round(launches); });
    std::ranges::sort(times);
    return times[times.size() / 2];
}

double batch_error(const fft::Transform& transform, std::span<const std::byte> samples, std::size_t frames,
                   const std::function<void(std::size_t, std::span<std::byte>)>& read) {
    const std::size_t first = (frames - 1) / 8 * 8; // which starts on a byte
    const std::size_t frame_bins = transform.streams * transform.size;
    std::vector<std::complex<float>> spectra((frames - first) * frame_bins);
    read(fft::cf32.bytes(first * frame_bins), std::as_writable_bytes(std::span(spectra)));
    return spectra_error(transform, samples.subspan(transform.input_bytes(first)), spectra);
}

DeviceBatch::DeviceBatch(const fft::Device& device, const fft::Transform& transform, std::size_t frames)
    : queue(device.make_queue()), samples(random_frames(transform, frames)), input(device.make_buffer(samples)),
      output(device.make_buffer(fft::cf32.bytes(frames * transform.streams * transform.size))), transform_(transform),
      frames_(frames) {}

Speed DeviceBatch::time(const std::function<void()>& launch) {
    queue.enqueueFillBuffer(output, cl_uint{0xFFFFFFFF}, 0, output.getInfo<CL_MEM_SIZE>()); // NaN
    const double seconds = seconds_per_launch(launch, [&] { queue.finish(); });
    return {seconds / real(frames_),
            batch_error(transform_, samples, frames_, [&](std::size_t offset, std::span<std::byte> bytes) {
                queue.enqueueReadBuffer(output, CL_TRUE, offset, bytes.size(), bytes.data());
            })};
}

Speed time_transform(fft::Device& device, const fft::Transform& transform, std::size_t frames) {
    DeviceBatch batch(device, transform, frames);
    fft::Plan plan(device, transform);
    Speed speed = batch.time([&] { plan.enqueue(batch.queue, batch.input, batch.output, frames); });
    speed.layout = describe(plan.layout());
    return speed;
}

Speed time_peaks(fft::Device& device, const fft::Transform& transform) {
    const EngineSpec spec{transform, {transform.size / 2, transform.size}, tile_frames(transform)};
    const std::vector<std::byte> samples = random_frames(transform, spec.buffer_frames);
    std::vector<std::uint32_t> frames(spec.buffer_frames);
    std::iota(frames.begin(), frames.end(), 0);

    // The search's weights are the reciprocals of the mean spectrum.
    std::vector<float> weights(spec.row_size());
    FftwPower<double> reference(spec);
    const std::span<const float> sums = reference.power(samples, {frames, frames.size(), weights}).rows;
    const double mean = std::reduce(sums.begin(), sums.end(), 0.0) / real(sums.size() * frames.size());
    std::ranges::fill(weights, static_cast<float>(1 / mean));

    fft::PowerPlan plan(device, transform, spec.band);
    const cl::CommandQueue queue = device.make_queue();
    const fft::PowerBatch batch{.samples = device.make_buffer(samples),
                                .frame_list = device.make_buffer(frames),
                                .frames = frames.size(),
                                .row_frames = frames.size(),
                                .weights = device.make_buffer(weights),
                                .threshold = peak_floor(transform.size),
                                .rows = device.make_buffer(sums.size_bytes()),
                                .peaks = device.make_buffer(frames.size() * transform.streams * sizeof(float))};
    const double seconds = seconds_per_launch([&] { plan.enqueue(queue, batch); }, [&] { queue.finish(); });
    std::vector<float> found(sums.size());
    queue.enqueueReadBuffer(batch.rows, CL_TRUE, 0, sums.size_bytes(), found.data());
    return {seconds / real(frames.size()), relative_error(found, sums), describe(plan.layout())};
}

double copy_seconds_per_frame(const fft::Device& device, std::size_t size, std::size_t frames) {
    const DeviceBatch batch(device, {size}, frames);
    return seconds_per_launch(
               [&] { batch.queue.enqueueCopyBuffer(batch.input, batch.output, 0, 0, batch.samples.size()); },
               [&] { batch.queue.finish(); }) /
           real(frames);
}

double fftw_seconds_per_frame(std::size_t size) {
    Fftw<float> fft(size, true, FftwEffort::measure);
    fill_with_random_samples(fft::cf32, std::as_writable_bytes(fft.input()));
    return seconds_per_launch([&] { fft.run(); });
}

} // namespace ozma
