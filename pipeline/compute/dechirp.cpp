#include "pipeline/compute/dechirp.hpp"

#include "pipeline/core/compiler.hpp"

#include <algorithm>
#include <numbers>

namespace ozma {
namespace {

// Over so few samples, 32 bits hold the phase to a millionth of a radian.
constexpr std::size_t run_samples = 32;

std::uint32_t rounded_phase(std::uint64_t phase) {
    return static_cast<std::uint32_t>((phase + 0x80000000U) >> 32);
}

} // namespace

OZMA_VECTORIZED void apply_chirp(fft::Chirp chirp, std::uint64_t time, std::span<const std::complex<float>> samples,
                                 std::span<float> parts) {
    const std::uint32_t curve = rounded_phase(chirp.bend);
    for (std::size_t first = 0; first < samples.size(); first += run_samples) {
        const std::uint32_t start = rounded_phase(chirp.phase(time + first));
        const std::uint32_t slope = rounded_phase(chirp.frequency + 2 * chirp.bend * (time + first));
        const float* __restrict const in = reinterpret_cast<const float*>(&samples[first]);
        float* __restrict const out = &parts[2 * first];
        const auto count = static_cast<std::uint32_t>(std::min(run_samples, samples.size() - first));
        for (std::size_t j = 0; j < count; ++j) {
            const auto step = static_cast<std::uint32_t>(j);
            const auto phase = static_cast<std::int32_t>(start + (slope + curve * step) * step);
            // Least-squares polynomials for half the angle, good to 1e-7, which the compiler can vectorise as it cannot
            // std::sin.
            const float x = static_cast<float>(phase) * (std::numbers::pi_v<float> / 0x1p32F);
            const float y = x * x;
            const float c =
                1 + y * (-4.99999995e-01F +
                         y * (4.16666402e-02F + y * (-1.38883982e-03F + y * (2.47616491e-05F - y * 2.60733593e-07F))));
            const float s =
                x * (1 + y * (-1.66666567e-01F + y * (8.33301024e-03F + y * (-1.98061956e-04F + y * 2.59926406e-06F))));
            const float cosine = c * c - s * s;
            const float sine = 2 * c * s;
            out[2 * j] = in[2 * j] * cosine - in[2 * j + 1] * sine;
            out[2 * j + 1] = in[2 * j] * sine + in[2 * j + 1] * cosine;
        }
    }
}

} // namespace ozma
