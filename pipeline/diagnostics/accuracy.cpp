#include "pipeline/diagnostics/accuracy.hpp"

#include "fft/power_plan.hpp"
#include "pipeline/backend/fftw_power.hpp"
#include "pipeline/backend/opencl_backend.hpp"
#include "pipeline/backend/test_input.hpp"
#include "pipeline/stream/window.hpp"

#include <limits>

namespace ozma {
namespace {

using Spectra = std::vector<std::complex<float>>;

class RelativeError {
public:
    void add(std::complex<double> found, std::complex<double> expected) {
        error_ += std::norm(found - expected);
        norm_ += std::norm(expected);
    }
    [[nodiscard]] double value() const { return std::sqrt(error_ / norm_); }

private:
    double error_ = 0;
    double norm_ = 0;
};

double worse(double a, double b) {
    return std::isnan(a) || a > b ? a : b;
}

// An odd number, so that the last work-group is partly idle.
std::size_t test_frames(const fft::Transform& transform) {
    constexpr std::size_t enough_samples = std::size_t{1} << 17;
    return std::min<std::size_t>(enough_samples / (transform.size * transform.streams), 300) | 1U;
}

} // namespace

double relative_error(std::span<const float> found, std::span<const float> expected) {
    RelativeError error;
    for (std::size_t i = 0; i < expected.size(); ++i)
        error.add(found[i], expected[i]);
    return error.value();
}

double error_bound(std::size_t size) {
    return size == 32768 ? 3e-7 : 5e-7;
}

double spectra_error(const fft::Transform& transform, std::span<const std::byte> samples,
                     std::span<const std::complex<float>> spectra) {
    FftwPower<double> reference({.transform = transform, .band = {}});
    RelativeError error;
    for (std::size_t i = 0; i < spectra.size() / transform.size; ++i) {
        const auto expected = reference.spectrum(samples, i / transform.streams, i % transform.streams);
        for (std::size_t k = 0; k < transform.size; ++k) // FFTW leaves out the mirror image of a real stream
            error.add(spectra[i * transform.size + k],
                      k < expected.size() ? expected[k] : std::conj(expected[transform.size - k]));
    }
    return error.value();
}

Accuracy measure_transform(fft::Device& device, const fft::Transform& transform, std::optional<std::size_t> batch) {
    const std::size_t frames = batch.value_or(test_frames(transform));
    const std::vector<std::byte> samples = random_frames(transform, frames);
    fft::Plan plan(device, transform);
    const cl::CommandQueue queue = device.make_queue();

    const auto error_of = [&](fft::Direction direction, bool in_place) {
        Spectra spectra(frames * transform.streams * transform.size, std::numeric_limits<float>::quiet_NaN());
        const cl::Buffer input = device.make_buffer(samples);
        const cl::Buffer output = in_place ? input : device.make_buffer(spectra);
        plan.enqueue(queue, input, output, frames, direction);
        queue.enqueueReadBuffer(output, CL_TRUE, 0, std::span(spectra).size_bytes(), spectra.data());
        if (direction == fft::Direction::inverse) // its bin k is the forward transform's bin -k
            for (auto bins = spectra.begin(); bins != spectra.end();
                 bins += static_cast<std::ptrdiff_t>(transform.size))
                std::reverse(bins + 1, bins + static_cast<std::ptrdiff_t>(transform.size));
        return spectra_error(transform, samples, spectra);
    };

    double worst = 0;
    for (const fft::Direction direction : {fft::Direction::forward, fft::Direction::inverse}) {
        worst = worse(worst, error_of(direction, false));
        if (transform.format == fft::cf32 && transform.streams == 1)
            worst = worse(worst, error_of(direction, true));
    }
    return {describe(plan.layout()), worst};
}

Accuracy measure_power(const std::shared_ptr<fft::Device>& device, const fft::Transform& transform,
                       std::optional<std::size_t> batch) {
    const fft::Band band =
        transform.format.complex ? fft::Band{transform.size / 2, transform.size} : fft::Band{0, transform.size / 2};
    const EngineSpec spec = TestRequest::spec_for(transform, band, batch.value_or(test_frames(transform)));
    const std::unique_ptr<Engine> engine = make_opencl_backend(device)->make_engine(spec);
    const TestRequest test(spec, *engine);

    const Power found = engine->power(test.request());
    FftwPower<double> reference(spec);
    const Power expected = reference.power(engine->samples(), test.request());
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

} // namespace ozma
