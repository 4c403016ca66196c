#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/diagnostics/device_batch.hpp"
#include "pipeline/stages/spectra/test_input.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"

#include <algorithm>
#include <numbers>

namespace ozma::test {
namespace {

void check_sizes(unsigned first_log, unsigned last_log) {
    const auto device = test_device();
    for (unsigned log = first_log; log <= last_log; ++log) {
        const std::size_t size = std::size_t{1} << log;
        const Accuracy accuracy = measure_transform(*device, {size});
        CAPTURE(size, accuracy.layout);
        CHECK(accuracy.error <= (size == 32768 ? 3e-7 : 5e-7));
    }
}

TEST_CASE("sizes to 2^17 are accurate both ways, in and out of place", "[slow]") {
    check_sizes(1, 17);
}

TEST_CASE("sizes from 2^18 to 2^24 are accurate both ways, in and out of place", "[slow]") {
    check_sizes(18, 24);
}

TEST_CASE("the forward transform has a minus sign, and neither is scaled") {
    constexpr std::size_t size = 64;
    const auto device = test_device();
    const fft::Queue queue = device->make_queue();
    std::vector<std::complex<float>> values(size);
    values[1] = 1;
    const cl::Buffer buffer = device->make_buffer(values);
    fft::Plan plan(*device, {size});

    plan.enqueue(queue, {{buffer()}, {buffer()}, 1});
    queue.enqueueReadBuffer(buffer, CL_TRUE, 0, size * sizeof values[0], values.data());
    for (std::size_t k = 0; k < size; ++k)
        CHECK(std::abs(values[k] - std::polar(1.0F, -2 * std::numbers::pi_v<float> * static_cast<float>(k) / size)) <
              1e-6);

    plan.enqueue(queue, {{buffer()}, {buffer()}, 1, fft::Direction::inverse});
    queue.enqueueReadBuffer(buffer, CL_TRUE, 0, size * sizeof values[0], values.data());
    CHECK(values[1].real() == Approx(size));
}

TEST_CASE("every loader gives FFTW's spectra", "[slow]") {
    const auto device = test_device();
    for (const Loader& loader : all_loaders(64)) {
        CAPTURE(loader.name);
        CHECK(measure_transform(*device, loader.transform).error <= 5e-7);
    }
    CHECK(measure_transform(*device, {32768, fft::cs1}).error <= 3e-7);
    CHECK(measure_transform(*device, {2, fft::cs1}).error <= 5e-7); // frames that share a byte
}

TEST_CASE("32K is accurate on small devices", "[slow]") {
    const fft::Limits limits = GENERATE(fft::Limits{32768, 256}, fft::Limits{16384, 32}, fft::Limits{1024, 1});
    const Accuracy accuracy = measure_transform(*test_device({.limits = limits}), {32768});
    CAPTURE(limits.local_bytes, limits.group_items, accuracy.layout);
    CHECK(accuracy.error <= 3e-7);
}

TEST_CASE("frames split in runs are accurate, and can still be transformed in place", "[slow]") {
    const auto [limits, transform, layout] = GENERATE(table<fft::Limits, fft::Transform, std::string>(
        {{{49152, 1024}, {32768}, "2 x 16384 in runs"},
         {{65536, 256}, {.size = 16384, .input = {16387, true}, .output = {16387, true}}, "2 x 8192 in runs"},
         {{65536, 256}, {32768}, "4 x 8192 in runs"},
         {{65536, 256}, {32768, fft::cs8, 3}, "4 x 8192 in runs"}}));
    const Accuracy accuracy = measure_transform(*test_device({.limits = limits}), transform);
    CHECK(accuracy.layout == layout);
    CHECK(accuracy.error <= 3e-7);
}

TEST_CASE("a batch larger than the buffer between passes is transformed to its end", "[slow]") {
    const bool joined = GENERATE(false, true);
    const fft::Transform transform{65536};
    constexpr std::size_t frames = 270;
    const auto device = joined ? joining_device() : test_device({.tuning = fft::Tuning::portable});
    const std::vector<std::byte> samples = random_frames(transform, frames);
    fft::Plan plan(*device, transform);
    REQUIRE(plan.layout().join == (joined ? fft::Join::ordered : fft::Join::slabs));
    for (const bool in_place : {true, false}) {
        const DeviceBatch work(*device, {transform, frames, samples}, in_place);
        plan.enqueue(work.queue, work.batch);
        CHECK(work.error(Coverage::all) <= 5e-7);
    }
}

TEST_CASE("slabs wait for their events on an out-of-order queue, and keep to their part of a buffer", "[slow]") {
    const fft::Transform transform{GENERATE(1U << 17, 1U << 20), fft::cs8};
    const std::size_t frames = (std::size_t{1} << 24) / transform.size + 3; // the lanes and their last slabs are uneven
    const std::size_t margin = transform.output_bytes(1);
    const auto device = test_device({.tuning = fft::Tuning::portable});
    fft::Plan plan(*device, transform);
    REQUIRE(plan.layout().join == fft::Join::slabs);

    const std::vector<std::byte> samples = random_frames(transform, frames);
    const cl::Buffer input = device->make_buffer(samples.size());
    cl::Buffer whole = device->make_buffer(transform.output_bytes(frames + 2));
    const fft::Queue queue = device->make_queue();
    fill_with_nan(queue, whole);
    const cl_buffer_region region{margin, transform.output_bytes(frames)};
    const cl::Buffer output = whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region);

    cl::UserEvent gate(device->context());
    fft::Sequence sequence(device->make_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), {gate}, true);
    plan.enqueue(sequence, {{input()}, {output()}, frames, fft::Direction::inverse});
    queue.enqueueWriteBuffer(input, CL_TRUE, 0, samples.size(), samples.data());
    gate.setStatus(CL_COMPLETE);
    sequence.last_event().wait();

    const ReadSpectra read = [&](std::size_t frame, std::span<std::complex<float>> bins) {
        queue.enqueueReadBuffer(whole, CL_TRUE, (frame + 1) * margin, bins.size_bytes(), bins.data());
    };
    CHECK(spectra_error({transform, frames, samples}, read, Coverage::all, fft::Direction::inverse) <= 5e-7);
    std::vector<float> beside(margin / sizeof(float));
    for (const std::size_t offset : {std::size_t{0}, margin + region.size}) {
        queue.enqueueReadBuffer(whole, CL_TRUE, offset, margin, beside.data());
        CHECK(std::ranges::all_of(beside, [](float value) { return std::isnan(value); }));
    }
}

TEST_CASE("a batch that fills the device many times is right in every frame") {
    const auto device = test_device();
    const fft::SampleFormat format = GENERATE(fft::cf32, fft::cs1);
    CHECK(measure_transform(*device, {32768, format}, 3 * device->compute_units() + 1).error <= 3e-7);
}

TEST_CASE("joined passes are right with every kind of input and output", "[slow]") {
    const auto device = joining_device();
    const auto check = [&](const fft::Transform& transform) {
        const Accuracy accuracy = measure_transform(*device, transform, 3, {.frames = 1});
        CHECK_CONTAINS(accuracy.layout, "joined");
        CHECK(accuracy.error <= 3e-7);
    };
    check({65536, fft::cs8, 2});
    check({.size = 32768, .input = {32771, true}, .output = {32771, true}});
    check({.size = 256, .rows = 256});
}

TEST_CASE("split storage, gaps and two dimensions are accurate", "[slow]") {
    const auto device = test_device();
    for (const auto& [name, transform] : all_arrangements(GENERATE(16U, 32768U))) {
        CAPTURE(name, transform.size);
        CHECK(measure_transform(*device, transform).error <= 3e-7);
    }
}

TEST_CASE("two-dimensional transforms of any proportions are accurate", "[slow]") {
    const auto [rows, size] =
        GENERATE(std::pair(2U, 2U), std::pair(4096U, 2U), std::pair(2U, 32768U), std::pair(1024U, 1024U));
    const Accuracy accuracy = measure_transform(*test_device(), {.size = size, .rows = rows});
    CAPTURE(rows, size, accuracy.layout);
    CHECK(accuracy.error <= 5e-7);
}

TEST_CASE("a plan refuses what it cannot do") {
    const auto device = test_device();
    for (const std::size_t size : {0U, 1U, 1000U, 1U << 25})
        CHECK_CONTAINS(error_of<std::invalid_argument>([&] { fft::Plan(*device, {size}); }),
                       "not a power of two from 2");

    const cl::Buffer buffer = device->make_buffer(64 * 8);
    const fft::Queue queue = device->make_queue();
    CHECK_CONTAINS(error_of<std::invalid_argument>([&] {
                       fft::Plan(*device, {64}).enqueue(queue, {{buffer()}, {buffer()}, 2});
                   }),
                   "too small");
    CHECK_CONTAINS(error_of<std::invalid_argument>([&] {
                       fft::Plan(*device, {64, fft::cs8}).enqueue(queue, {{buffer()}, {buffer()}, 1});
                   }),
                   "in place");
}

} // namespace
} // namespace ozma::test
