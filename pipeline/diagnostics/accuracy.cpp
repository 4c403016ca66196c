#include "pipeline/diagnostics/accuracy.hpp"

#include "fft/chirp.hpp"
#include "fft/detect_plan.hpp"
#include "fft/power_plan.hpp"
#include "pipeline/compute/buffers.hpp"
#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/diagnostics/device_batch.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/stages/spectra/fftw_power.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stages/spectra/test_input.hpp"
#include "pipeline/stream/window.hpp"

#include <bit>
#include <numbers>
#include <random>

namespace ozma {
namespace {

// An odd number, so that the last work-group is partly idle.
std::size_t test_frames(const fft::Transform& transform) {
    constexpr std::size_t enough_samples = std::size_t{1} << 17;
    return std::min<std::size_t>(enough_samples / transform.frame_samples(), 300) | 1U;
}

// Appends the powers of every frame, and returns their peak.
float add_expected(const fft::Transform& transform, std::span<const float> parts, fft::Chirp chirp,
                   std::span<const float> weights, std::vector<float>& powers) {
    const std::size_t size = transform.size;
    Fftw<double> fftw(size, true);
    float peak = 0;
    for (std::size_t frame = 0; frame < transform.chirp_frames; ++frame) {
        for (std::size_t i = 0, n = frame * size; i < size; ++i, ++n) {
            const std::complex<double> x =
                std::complex<double>(parts[2 * n], parts[2 * n + 1]) *
                std::polar(transform.window.empty() ? 1 : to_double(transform.window[i]),
                           2 * std::numbers::pi * std::ldexp(to_double(chirp.phase(n)), -64));
            fftw.input()[2 * i] = x.real();
            fftw.input()[2 * i + 1] = x.imag();
        }
        const std::span<const std::complex<double>> bins = fftw.run();
        for (std::size_t place = 0; place < size; ++place) {
            const std::size_t bin = !transform.output.cosine_order ? place
                                    : place < size / 2             ? 2 * place
                                                                   : 2 * (size - place) - 1;
            powers.push_back(static_cast<float>(std::norm(bins[bin])));
            peak = std::max(peak, bin > 0 ? powers.back() * weights[frame] : 0);
        }
    }
    return peak;
}

} // namespace

double error_bound(std::size_t size) {
    return size == 32768 ? 3e-7 : 5e-7;
}

Accuracy measure_transform(fft::Device& device, const fft::Transform& transform, std::optional<std::size_t> batch,
                           const fft::Planning& planning) {
    fft::Plan plan(device, transform, planning);
    const std::size_t frames = batch.value_or(test_frames(transform));
    const std::vector<std::byte> samples = random_frames(transform, frames);
    double worst = 0;
    for (const fft::Direction direction : {fft::Direction::forward, fft::Direction::inverse})
        for (const bool in_place : {false, true}) {
            if ((in_place && !transform.can_be_in_place()) ||
                (direction == fft::Direction::inverse && transform.has_real_input()))
                continue;
            DeviceBatch work(device, {transform, frames, samples}, in_place);
            work.batch.direction = direction;
            plan.enqueue(work.queue, work.batch);
            worst = worse(worst, work.error(Coverage::all));
        }
    return {describe(plan.layout()), worst};
}

Accuracy measure_real_round_trip(fft::Device& device, std::size_t size) {
    const fft::Transform transform{size, fft::rf32};
    const std::size_t frames = test_frames(transform);
    const std::vector<std::byte> samples = random_frames(transform, frames);
    const DeviceBatch work(device, {transform, frames, samples});
    fft::Plan forward(device, transform);
    fft::Plan inverse(device, {.size = size, .real_output = true});
    forward.enqueue(work.queue, work.batch);
    fill_with_nan(work.queue, work.input[0]);
    inverse.enqueue(work.queue, {work.batch.output, work.batch.input, frames, fft::Direction::inverse,
                                 1 / static_cast<float>(size)});
    std::vector<float> found(frames * size);
    read_back(work.queue, work.input[0], 0, std::span(found));
    return {describe(inverse.layout()),
            relative_error(found, {reinterpret_cast<const float*>(samples.data()), found.size()})};
}

Accuracy measure_power(const std::shared_ptr<fft::Device>& device, const fft::Transform& transform,
                       std::optional<std::size_t> batch) {
    const fft::Band band =
        transform.format.complex ? fft::Band{transform.size / 2, transform.size} : fft::Band{0, transform.size / 2};
    const SpectraSpec spec = TestRequest::spec_for(transform, band, batch.value_or(test_frames(transform)));
    SampleBuffer buffer(Backend::on(device), spec.buffer_bytes());
    const std::unique_ptr<SpectraStage> stage = make_device_spectra(*device, spec, buffer);
    const TestRequest test(spec, buffer);

    const Power found = stage->power(test.request());
    FftwPower<double> reference(spec);
    const Power expected = reference.power(buffer.on_host(), test.request());
    return {describe(fft::PowerPlan(*device, transform, band).layout()),
            worse(relative_error(found.rows, expected.rows), relative_error(found.peaks, expected.peaks))};
}

std::vector<Loader> all_loaders(std::size_t size) {
    const auto real = [](fft::SampleFormat format) {
        format.complex = false;
        return format;
    };
    const fft::SampleFormat two_bits = fft::four_levels(3.316505F);
    const fft::SampleFormat falling_two_bits{
        .bits = 2, .high_bits_first = true, .levels = {3.335875F, 1, -1, -3.335875F}};
    return {
        {"cf32", {size, fft::cf32}},
        {"cs16", {size, fft::cs16}},
        {"cs8", {size, fft::cs8}},
        {"cu8", {size, fft::cu8}},
        {"cs1", {size, fft::cs1}},
        {"cs1, windowed", {size, fft::cs1, 1, make_window(Window::hann, size)}},
        {"8-bit, 2 streams", {size, fft::cs8, 2}},
        {"real", {size, fft::rf32}},
        {"8-bit real", {size, real(fft::cu8)}},
        {"4-bit signed, 2 streams", {size, {.bits = 4, .is_signed = true, .high_bits_first = true}, 2}},
        {"4-bit offset", {size, {.bits = 4, .zero = 8, .scale = 1 / 2.95F}}},
        {"2-bit", {size, two_bits}},
        {"2-bit from the top, 2 streams", {size, falling_two_bits, 2}},
        {"2-bit real", {size, real(two_bits)}},
        {"1-bit real, 4 streams", {size, real(fft::cs1), 4}},
    };
}

std::vector<Loader> all_arrangements(std::size_t points) {
    std::vector<Loader> all{
        {"split", {.size = points, .input = {.apart = true}, .output = {.apart = true}}},
        {"with gaps", {.size = points, .input = {points + 3}, .output = {points + 3}}},
        {"cs1 to split, with gaps",
         {.size = points, .format = fft::cs1, .input = {points + 16}, .output = {points + 2, true}}},
    };
    if (points > fft::min_size)
        all.push_back({"real, in place", {.size = points, .format = fft::rf32, .input = {points + 2}}});
    if (const std::size_t rows = std::size_t{1} << std::countr_zero(points) / 2; rows > 1)
        all.push_back({std::to_string(rows) + " rows", {.size = points / rows, .rows = rows}});
    return all;
}

Accuracy measure_chirps(fft::Device& device, fft::Transform transform) {
    // The first chirp is left out, so that a wrong offset shows.
    const std::vector<float> weights{1, 1.25F, 0.75F};
    std::mt19937_64 random;
    const std::vector<fft::Chirp> chirps{{}, {random(), random()}, {}, {random(), random() >> 30}};
    transform.chirp_frames = weights.size();
    const std::vector<std::byte> samples = random_frames(transform, transform.chirp_frames);
    std::vector<float> parts(2 * transform.chirp_frames * transform.size);
    Unpacker(transform.format).unpack(samples, 0, 1, parts);

    std::vector<float> expected_powers;
    std::vector<float> expected_peaks{0};
    for (const fft::Chirp chirp : std::span(chirps).subspan(1))
        expected_peaks.push_back(add_expected(transform, parts, chirp, weights, expected_powers));

    std::vector<float> powers(expected_powers.size());
    std::vector<float> peaks(chirps.size());
    const fft::DetectBatch batch{.samples = device.make_buffer(samples),
                                 .chirps = device.make_buffer(chirps),
                                 .first = 1,
                                 .count = chirps.size() - 1,
                                 .weights = device.make_buffer(weights),
                                 .powers = device.make_buffer(powers),
                                 .peaks = device.make_buffer(peaks)};
    const fft::Queue queue = device.make_queue();
    fill_with_nan(queue, batch.powers);
    fft::DetectPlan plan(device, transform);
    plan.enqueue(queue, batch);
    cl::copy(queue, batch.powers, powers.begin(), powers.end());
    cl::copy(queue, batch.peaks, peaks.begin(), peaks.end());
    return {describe(plan.layout()),
            worse(relative_error(powers, expected_powers), relative_error(peaks, expected_peaks))};
}

} // namespace ozma
