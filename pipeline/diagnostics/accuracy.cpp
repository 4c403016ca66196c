#include "pipeline/diagnostics/accuracy.hpp"

#include "fft/power_plan.hpp"
#include "pipeline/diagnostics/device_batch.hpp"
#include "pipeline/stages/spectra/fftw_power.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stages/spectra/test_input.hpp"
#include "pipeline/stream/window.hpp"

#include <bit>

namespace ozma {
namespace {

// An odd number, so that the last work-group is partly idle.
std::size_t test_frames(const fft::Transform& transform) {
    constexpr std::size_t enough_samples = std::size_t{1} << 17;
    return std::min<std::size_t>(enough_samples / transform.frame_samples(), 300) | 1U;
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
            if (in_place && !transform.can_be_in_place())
                continue;
            DeviceBatch work(device, {transform, frames, samples}, in_place);
            work.batch.direction = direction;
            plan.enqueue(work.queue, work.batch);
            worst = worse(worst, work.error(Coverage::all));
        }
    return {describe(plan.layout()), worst};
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
    if (const std::size_t rows = std::size_t{1} << std::countr_zero(points) / 2; rows > 1)
        all.push_back({std::to_string(rows) + " rows", {.size = points / rows, .rows = rows}});
    return all;
}

} // namespace ozma
