// Transforms of real samples, which go through a complex one of half the size.
#include "pipeline/compute/buffers.hpp"
#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/diagnostics/device_batch.hpp"
#include "pipeline/stages/spectra/test_input.hpp"
#include "pipeline/stream/window.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"

#include <cstring>

namespace ozma::test {
namespace {

constexpr fft::SampleFormat real_bytes{.bits = 8, .complex = false, .is_signed = true};
constexpr fft::SampleFormat real_signs{.bits = 1, .complex = false, .zero = 0.5F, .scale = 2};

TEST_CASE("real samples give FFTW's half spectrum in every kind of layout, and come back from it", "[slow]") {
    const std::size_t size = GENERATE(4U, 8U, 256U, 4096U, 32768U, 65536U, 1U << 18, 1U << 22);
    CAPTURE(size);
    const auto device = test_device();
    const fft::Transform transform{size, fft::rf32};
    const std::size_t frames = size < 65536 ? 5 : 2;
    const std::vector<std::byte> samples = random_frames(transform, frames);
    const DeviceBatch work(*device, {transform, frames, samples});
    fft::Plan(*device, transform).enqueue(work.queue, work.batch);
    CHECK(work.error(Coverage::all) <= error_bound(size));

    fill_with_nan(work.queue, work.input[0]);
    fft::Plan inverse(*device, {.size = size, .real_output = true});
    inverse.enqueue(work.queue, {work.batch.output, work.batch.input, frames, fft::Direction::inverse,
                                 1 / static_cast<float>(size)});
    std::vector<float> found(frames * size);
    std::vector<float> expected(found.size());
    read_back(work.queue, work.input[0], 0, std::span(found));
    std::memcpy(expected.data(), samples.data(), samples.size());
    CHECK(relative_error(found, expected) <= 2 * error_bound(size));
}

TEST_CASE("real samples may be windowed, interleaved, oddly spaced or split on the way out", "[slow]") {
    const auto device = test_device();
    const std::vector<fft::Transform> transforms{
        {2, fft::rf32},
        {512, real_bytes, 3, make_window(Window::hann, 512)},
        {512, fft::rf32, 1, make_window(Window::hann, 512)},
        {.size = 512, .format = real_signs, .input = {515}, .output = {300, true}},
        {65536, real_signs}};
    for (const fft::Transform& transform : transforms) {
        CAPTURE(transform.size, transform.format.bits, transform.streams);
        CHECK(measure_transform(*device, transform).error <= 5e-7);
    }
}

TEST_CASE("real samples are right in joined passes, whatever lies between those", "[slow]") {
    const auto device = joining_device();
    const std::vector<fft::Transform> transforms{{.size = 65536, .format = fft::rf32, .input = {65538}},
                                                 {.size = 65536, .format = fft::rf32, .output = {40000}},
                                                 {65536, real_bytes, 2}};
    for (const fft::Transform& transform : transforms) {
        const Accuracy accuracy = measure_transform(*device, transform, 3, {.frames = 1});
        CHECK_CONTAINS(accuracy.layout, "joined");
        CHECK(accuracy.error <= 5e-7);
    }
}

TEST_CASE("the fused kernel sums real samples' powers in every kind of layout, and on small devices", "[slow]") {
    const auto device = test_device();
    for (const std::size_t size : {2U, 4U, 64U, 16384U, 32768U, 65536U}) {
        CAPTURE(size);
        CHECK(measure_power(device, {size, real_signs}).error <= 1e-6);
    }
    for (const fft::Limits limits : {fft::Limits{32768, 256}, fft::Limits{4096, 16}, fft::Limits{16, 2}}) {
        CAPTURE(limits.local_bytes, limits.group_items);
        const auto small = test_device({.limits = limits});
        CHECK(measure_power(small, {32768, real_bytes, 2}).error <= 1e-6);
        CHECK(measure_transform(*small, {32768, fft::rf32}).error <= 3e-7);
    }
}

} // namespace
} // namespace ozma::test
