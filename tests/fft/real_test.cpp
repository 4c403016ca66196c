// Transforms of real samples, which go through a complex one of half the size.
#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/stream/window.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"

namespace ozma::test {
namespace {

constexpr fft::SampleFormat real_bytes{.bits = 8, .complex = false, .is_signed = true};
constexpr fft::SampleFormat real_signs{.bits = 1, .complex = false, .zero = 0.5F, .scale = 2};

TEST_CASE("real samples give FFTW's half spectrum in every kind of layout, and come back from it", "[slow]") {
    const std::size_t size = GENERATE(4U, 8U, 256U, 4096U, 32768U, 65536U, 1U << 18, 1U << 22);
    CAPTURE(size);
    const auto device = test_device();
    CHECK(measure_transform(*device, {size, fft::rf32}, size < 65536 ? 5 : 2).error <= error_bound(size));
    CHECK(measure_real_round_trip(*device, size).error <= 2 * error_bound(size));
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
