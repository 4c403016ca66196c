// The installed interface, checked against the transform's definition.
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"

#include <ozma/fft.hpp>

#include <algorithm>
#include <complex>
#include <numbers>
#include <random>
#include <thread>

namespace ozma::test {
namespace {

using Values = std::vector<std::complex<float>>;

constexpr std::size_t size = 16;

Values random_values(std::size_t count, unsigned seed = 1) {
    std::minstd_rand random(seed);
    std::uniform_real_distribution<float> part(-1, 1);
    Values values(count);
    for (std::complex<float>& value : values)
        value = {part(random), part(random)};
    return values;
}

// The relative L2 error of the frame at `found`, as a transform of the frame at `samples`.
double error_of_frame(const std::complex<float>* samples, const std::complex<float>* found, double sign,
                      double scale = 1, std::size_t rows = 1) {
    double error = 0;
    double norm = 0;
    for (std::size_t k = 0; k < size * rows; ++k) {
        std::complex<double> bin;
        for (std::size_t n = 0; n < size * rows; ++n) {
            const std::size_t down = (n / size) * (k / size);
            const double turns =
                static_cast<double>(n * k % size) / size + static_cast<double>(down) / static_cast<double>(rows);
            bin += std::complex<double>(samples[n]) * std::polar(scale, sign * 2 * std::numbers::pi * turns);
        }
        error += std::norm(bin - std::complex<double>(found[k]));
        norm += std::norm(bin);
    }
    return std::sqrt(error / norm);
}

// What a user has before calling the library.
struct Caller {
    std::shared_ptr<fft::Device> device = test_device();
    fft::Queue queue = device->make_queue();
    cl::Device id = queue.getInfo<CL_QUEUE_DEVICE>();

    [[nodiscard]] FftPlan plan(const FftDescription& description) const {
        return {device->context()(), id(), description};
    }

    template <typename T = std::complex<float>>
    [[nodiscard]] std::vector<T> read(const cl::Buffer& buffer, const FftEvent& after) const {
        std::vector<T> values(buffer.getInfo<CL_MEM_SIZE>() / sizeof(T));
        const std::vector waits{cl::Event(after.get(), true)};
        cl::WaitForEvents(waits);
        queue.enqueueReadBuffer(buffer, CL_TRUE, 0, values.size() * sizeof(T), values.data());
        return values;
    }
};

TEST_CASE("the library keeps to distances and scales, and touches nothing else") {
    const Caller caller;
    const Values samples = random_values(2 * 19 + size);
    const Values before = random_values(100 * 21, 2); // as many frames as a work-group has teams, and more
    const cl::Buffer input = caller.device->make_buffer(samples);
    const cl::Buffer output = caller.device->make_buffer(before);
    FftPlan plan = caller.plan({.size = size,
                                .batch = 3,
                                .input_distance = 19,
                                .output_distance = 21,
                                .forward_scale = 0.25F,
                                .inverse_scale = 3});

    const FftEvent done = plan.forward(caller.queue(), input(), output());
    const Values forward = caller.read(output, done);
    const Values inverse = caller.read(output, plan.inverse(caller.queue(), input(), output()));
    for (std::size_t frame = 0; frame < 3; ++frame) {
        CHECK(error_of_frame(&samples[19 * frame], &forward[21 * frame], -1, 0.25) <= 5e-7);
        CHECK(error_of_frame(&samples[19 * frame], &inverse[21 * frame], 1, 3) <= 5e-7);
        for (std::size_t gap = 21 * frame + size; gap < 21 * (frame + 1); ++gap)
            CHECK(inverse[gap] == before[gap]);
    }
    CHECK(std::equal(before.begin() + 3 * 21, before.end(), inverse.begin() + 3 * 21));
    CHECK(caller.read(input, done) == samples);
}

TEST_CASE("the library reads bits and integers, and writes split floats") {
    const Caller caller;
    std::vector<std::uint8_t> bytes(4 * size);
    std::ranges::generate(bytes,
                          [random = std::minstd_rand()]() mutable { return static_cast<std::uint8_t>(random()); });
    const ozma_fft_format format = GENERATE(OZMA_FFT_SIGNS, OZMA_FFT_INT8, OZMA_FFT_INT16);
    const auto part = [&](std::size_t i) -> float {
        if (format == OZMA_FFT_SIGNS)
            return (bytes[i / 8] >> i % 8 & 1) != 0 ? 1 : -1;
        return format == OZMA_FFT_INT8 ? static_cast<std::int8_t>(bytes[i])
                                       : static_cast<std::int16_t>(bytes[2 * i] | bytes[2 * i + 1] << 8);
    };

    const cl::Buffer input = caller.device->make_buffer(bytes);
    const cl::Buffer real = caller.device->make_buffer(size * sizeof(float));
    const cl::Buffer imaginary = caller.device->make_buffer(size * sizeof(float));
    // The plan is gone before the batch need have run.
    const FftEvent done = caller.plan({.size = size, .input_format = format, .output_format = OZMA_FFT_SPLIT})
                              .forward(caller.queue(), input(), {real(), imaginary()});
    Values samples;
    Values found;
    for (std::size_t n = 0; n < size; ++n) {
        samples.emplace_back(part(2 * n), part(2 * n + 1));
        found.emplace_back(caller.read<float>(real, done)[n], caller.read<float>(imaginary, done)[n]);
    }
    CHECK(error_of_frame(samples.data(), found.data(), -1) <= 5e-7);
}

TEST_CASE("the library takes real numbers to half a spectrum and back, also in place") {
    constexpr std::size_t bins = size / 2 + 1;
    const Caller caller;
    std::vector<float> before;
    for (const std::complex<float> pair : random_values(3 * bins))
        before.insert(before.end(), {pair.real(), pair.imag()});
    const cl::Buffer buffer = caller.device->make_buffer(before);
    FftPlan forward =
        caller.plan({.size = size, .batch = 3, .input_format = OZMA_FFT_REAL, .input_distance = 2 * bins});
    Values spectra = caller.read(buffer, forward.forward(caller.queue(), buffer(), buffer()));
    for (std::size_t frame = 0; frame < 3; ++frame) {
        const Values samples(&before[2 * bins * frame], &before[2 * bins * frame + size]);
        Values whole(&spectra[bins * frame], &spectra[bins * frame] + bins);
        while (whole.size() < size)
            whole.push_back(std::conj(whole[size - whole.size()]));
        CHECK(error_of_frame(samples.data(), whole.data(), -1) <= 5e-7);
        spectra[bins * frame].imag(7); // these two are ignored
        spectra[bins * frame + size / 2].imag(-3);
    }

    const cl::Buffer changed = caller.device->make_buffer(spectra);
    FftPlan inverse = caller.plan({.size = size,
                                   .batch = 3,
                                   .output_format = OZMA_FFT_REAL,
                                   .output_distance = 2 * bins,
                                   .inverse_scale = 1.0F / size});
    const std::vector<float> after = caller.read<float>(changed, inverse.inverse(caller.queue(), changed(), changed()));
    for (std::size_t i = 0; i < after.size(); ++i)
        if (i % (2 * bins) < size)
            CHECK(after[i] == Approx(before[i]).margin(5e-7));
    CHECK_CONTAINS(error_of<FftError>([&] { forward.inverse(caller.queue(), buffer(), buffer()); }),
                   "only be a forward");
    CHECK_CONTAINS(error_of<FftError>([&] { inverse.forward(caller.queue(), buffer(), buffer()); }),
                   "only be an inverse");
}

TEST_CASE("the library reads real integers") {
    const Caller caller;
    const ozma_fft_format format = GENERATE(OZMA_FFT_REAL_INT8, OZMA_FFT_REAL_INT16);
    const std::vector<std::int8_t> bytes{3, -128, 5, 127, -7, 1, 90, -2};
    const auto sample = [&](std::size_t n) -> float {
        return format == OZMA_FFT_REAL_INT8 ? bytes[n]
                                            : static_cast<std::uint8_t>(bytes[2 * n]) + 256.0F * bytes[2 * n + 1];
    };
    const cl::Buffer input = caller.device->make_buffer(bytes);
    const cl::Buffer output = caller.device->make_buffer(Values(3));
    FftPlan plan = caller.plan({.size = 4, .input_format = format});
    const Values expected{sample(0) + sample(1) + sample(2) + sample(3),
                          {sample(0) - sample(2), sample(3) - sample(1)},
                          sample(0) - sample(1) + sample(2) - sample(3)};
    CHECK(caller.read(output, plan.forward(caller.queue(), input(), output())) == expected);
}

// Only Oclgrind would notice a read.
TEST_CASE("a write-only output is not used between passes", "[oclgrind]") {
    const Caller caller;
    const Values samples = random_values(4 * size);
    const cl::Buffer input = caller.device->make_buffer(samples, CL_MEM_READ_ONLY);
    const cl::Buffer output = caller.device->make_buffer(Values(samples.size()), CL_MEM_WRITE_ONLY);
    const FftEvent done = caller.plan({.size = size, .rows = 4}).forward(caller.queue(), input(), output());
    CHECK(error_of_frame(samples.data(), caller.read(output, done).data(), -1, 1, 4) <= 5e-7);
}

TEST_CASE("a batch waits for its events, also on an out-of-order queue") {
    const Caller caller;
    const cl::CommandQueue queue(caller.device->context(), caller.id, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    const Values samples = random_values(4 * size);
    const cl::Buffer buffer = caller.device->make_buffer(Values(samples.size()));
    FftPlan plan = caller.plan({.size = size, .rows = 4});

    cl::UserEvent gate(caller.device->context());
    const FftEvent done = plan.forward(queue(), buffer(), buffer(), {gate()});
    queue.flush();
    caller.queue.enqueueWriteBuffer(buffer, CL_TRUE, 0, samples.size() * sizeof samples[0], samples.data());
    gate.setStatus(CL_COMPLETE);
    CHECK(error_of_frame(samples.data(), caller.read(buffer, done).data(), -1, 1, 4) <= 5e-7);
}

TEST_CASE("a batch on another queue waits for the one before, and for nothing else") {
    const Caller caller;
    const fft::Queue other = caller.device->make_queue();
    const Values samples = random_values(size);
    const cl::Buffer input = caller.device->make_buffer(Values(size));
    const cl::Buffer spectrum = caller.device->make_buffer(Values(size));
    const cl::Buffer output = caller.device->make_buffer(Values(size));
    FftPlan plan = caller.plan({.size = size, .inverse_scale = 1.0F / size});

    // A plan that has changed queues before needs no event from its caller.
    const bool has_changed = GENERATE(false, true);
    cl::UserEvent gate(caller.device->context());
    const fft::Queue first = caller.device->make_queue();
    if (has_changed) {
        plan.forward(other(), input(), spectrum(), {gate()});
        plan.enqueue(first(), OZMA_FFT_FORWARD, input(), spectrum());
    } else {
        plan.forward(first(), input(), spectrum(), {gate()});
    }
    cl::UserEvent unrelated(caller.device->context());
    const std::vector<cl::Event> later{unrelated};
    first.enqueueBarrierWithWaitList(&later);
    CHECK_THROWS_AS(plan.inverse(other(), nullptr, output()), FftError);
    const FftEvent done = plan.inverse(other(), spectrum(), output());
    other.flush();

    caller.queue.upload(input, 0, size * sizeof samples[0], samples.data(), true);
    gate.setStatus(CL_COMPLETE);
    const Values found = caller.read(output, done);
    unrelated.setStatus(CL_COMPLETE);
    first.finish();
    for (std::size_t n = 0; n < size; ++n)
        CHECK(std::abs(found[n] - samples[n]) <= 1e-6);
}

TEST_CASE("a plan stays usable after a batch that failed") {
    const Caller caller;
    const cl::CommandQueue queue(caller.device->context(), caller.id, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    const Values samples = random_values(size);
    const cl::Buffer input = caller.device->make_buffer(samples);
    const cl::Buffer output = caller.device->make_buffer(Values(size));
    FftPlan plan = caller.plan({.size = size});

    cl::UserEvent gate(caller.device->context());
    const FftEvent failed = plan.forward(queue(), input(), output(), {gate()});
    gate.setStatus(-1);
    CHECK_THROWS_AS(cl::Event(failed.get(), true).wait(), cl::Error);
    const Values found = caller.read(output, plan.forward(caller.queue(), input(), output()));
    CHECK(error_of_frame(samples.data(), found.data(), -1) <= 5e-7);
}

TEST_CASE("threads with their own queues can share a plan that has a scratch buffer") {
    const Caller caller;
    FftPlan plan = caller.plan({.size = size, .rows = 4});
    std::array<double, 3> worst{};
    {
        std::vector<std::jthread> threads;
        for (unsigned thread = 0; thread < worst.size(); ++thread)
            threads.emplace_back([&, thread] {
                const fft::Queue queue = caller.device->make_queue();
                for (unsigned round = 1; round <= 30; ++round) {
                    const Values samples = random_values(4 * size, 100 * thread + round);
                    const cl::Buffer buffer = caller.device->make_buffer(samples);
                    const Values found = caller.read(buffer, plan.forward(queue(), buffer(), buffer()));
                    const double error = error_of_frame(samples.data(), found.data(), -1, 1, 4);
                    worst.at(thread) = error <= worst.at(thread) ? worst.at(thread) : error;
                }
            });
    }
    for (const double error : worst)
        CHECK(error <= 5e-7);
}

TEST_CASE("the library names what is wrong with a description") {
    const Caller caller;
    const auto refusal = [&](const FftDescription& description) {
        ozma_fft_plan* plan = nullptr;
        CHECK(ozma_fft_create(caller.device->context()(), caller.id(), &description, &plan) == OZMA_FFT_INVALID);
        CHECK(plan == nullptr);
        return error_of<FftError>([&] { static_cast<void>(caller.plan(description)); });
    };
    CHECK_CONTAINS(refusal({.size = 1000}), "FFT size 1000 is not a power of two from 2 to 16777216");
    CHECK_CONTAINS(refusal({}), "FFT size 0");
    CHECK_CONTAINS(refusal({.size = 16, .rows = 3}), "rows, 3, is not a power of two");
    CHECK_CONTAINS(refusal({.size = 8192, .rows = 8192}), "more than 16777216 points");
    CHECK_CONTAINS(refusal({.size = 16, .batch = SIZE_MAX}), "fewer than 2^31");
    CHECK_CONTAINS(refusal({.size = 16, .output_format = OZMA_FFT_SIGNS}), "output must be floats");
    CHECK_CONTAINS(refusal({.size = 16, .input_format = static_cast<ozma_fft_format>(7)}), "none of ozma_fft_format");
    CHECK_CONTAINS(refusal({.size = 16, .rows = 2, .input_format = OZMA_FFT_REAL}), "one dimension");
    CHECK_CONTAINS(refusal({.size = 16, .input_format = OZMA_FFT_REAL, .output_format = OZMA_FFT_REAL}),
                   "from complex floats");
    CHECK_CONTAINS(refusal({.size = 16, .output_format = OZMA_FFT_REAL, .output_distance = 17}), "even distance");
    CHECK_CONTAINS(refusal({.size = 2, .output_format = OZMA_FFT_REAL}), "at least 4 points");
    CHECK_CONTAINS(refusal({.size = 16, .input_distance = 15}), "distance between frames, 15");
    CHECK_CONTAINS(refusal({.size = 16, .output_distance = SIZE_MAX}), "distance between frames");
    CHECK_CONTAINS(refusal({.size = 16, .forward_scale = NAN}), "not finite");
    CHECK_CONTAINS(refusal({.size = 16, .reserved = {0, 1}}), "reserved");
}

TEST_CASE("the library refuses unsuitable buffers and queues, and stays usable") {
    const Caller caller;
    const std::size_t step = caller.id.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8;
    const std::size_t frames = 2 * step / (size * 8);
    const Values samples = random_values(2 * frames * size);
    cl::Buffer whole = caller.device->make_buffer(samples);
    const auto part = [&](std::size_t first, std::size_t steps, cl_mem_flags flags = 0) {
        const cl_buffer_region region{first * step, steps * step};
        return whole.createSubBuffer(flags, CL_BUFFER_CREATE_TYPE_REGION, &region);
    };
    FftPlan plan = caller.plan({.size = size, .batch = frames});
    const auto refusal = [&](cl_command_queue queue, FftBuffers input, FftBuffers output) {
        return error_of<FftError>([&] { plan.forward(queue, input, output); });
    };
    CHECK_CONTAINS(refusal(caller.queue(), nullptr, whole()), "input buffer is null");
    CHECK_CONTAINS(refusal(caller.queue(), whole(), part(3, 1)()), "output buffer is too small");
    CHECK_CONTAINS(refusal(caller.queue(), whole(), part(1, 2)()), "overlaps the input");
    CHECK_CONTAINS(refusal(caller.queue(), {whole(), whole()}, whole()), "takes no second buffer");
    CHECK_CONTAINS(refusal(caller.queue(), part(0, 2, CL_MEM_WRITE_ONLY)(), part(2, 2)()),
                   "input buffer is write-only");
    CHECK_CONTAINS(refusal(caller.queue(), part(0, 2)(), part(2, 2, CL_MEM_READ_ONLY)()), "output buffer is read-only");
    CHECK_CONTAINS(refusal(Caller().queue(), whole(), whole()), "not of the plan's context");
    CHECK_CONTAINS(refusal(nullptr, whole(), whole()), "queue is null");

    const cl::Buffer output = part(2, 2);
    const Values found = caller.read(output, plan.forward(caller.queue(), part(0, 2)(), output()));
    CHECK(error_of_frame(samples.data(), found.data(), -1) <= 5e-7);
}

} // namespace
} // namespace ozma::test
