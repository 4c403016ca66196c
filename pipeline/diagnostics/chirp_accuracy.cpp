#include "fft/chirp.hpp"
#include "fft/detect_plan.hpp"
#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/diagnostics/device_batch.hpp"
#include "pipeline/input/unpacker.hpp"
#include "pipeline/stages/spectra/test_input.hpp"

#include <numbers>
#include <random>

namespace ozma {
namespace {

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
