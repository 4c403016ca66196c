#include "pipeline/pictures/mixer.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"

#include <array>
#include <numbers>

namespace ozma::pictures {
namespace {

constexpr std::size_t sum_lanes = 2 * Mixer::least_step;
using LaneSums = std::array<float, sum_lanes>;

std::complex<float> complex_sum(const LaneSums& by_cosine, const LaneSums& by_sine) {
    std::complex<float> sum;
    for (std::size_t lane = 0; lane < sum_lanes; lane += 2)
        sum += std::complex(by_cosine[lane] + by_sine[lane + 1], by_cosine[lane + 1] - by_sine[lane]);
    return sum;
}

// The sum of one step's samples times the oscillator, and the same sum weighted by the ramp.
OZMA_VECTORIZED std::array<std::complex<float>, 2> step_sums(const float* parts, std::span<const float> cosines,
                                                             const float* sines, const float* ramp) {
    std::array<LaneSums, 4> sums{};
    for (std::size_t first = 0; first < cosines.size(); first += sum_lanes)
#pragma GCC unroll 1
        for (std::size_t lane = 0; lane < sum_lanes; ++lane) {
            const std::size_t i = first + lane;
            sums[0][lane] += parts[i] * cosines[i];
            sums[1][lane] += parts[i] * sines[i];
            sums[2][lane] += parts[i] * cosines[i] * ramp[i];
            sums[3][lane] += parts[i] * sines[i] * ramp[i];
        }
    return {complex_sum(sums[0], sums[1]), complex_sum(sums[2], sums[3])};
}

} // namespace

Mixer::Mixer(std::size_t size, std::int64_t bin, std::size_t step) : step_(step) {
    const auto angle = [&](std::size_t sample) {
        return 2 * std::numbers::pi * to_double(static_cast<std::uint64_t>(bin) * sample % size) / to_double(size);
    };
    for (std::size_t sample = 0; sample < step; ++sample) {
        cosines_.insert(cosines_.end(), 2, static_cast<float>(std::cos(angle(sample))));
        sines_.insert(sines_.end(), 2, static_cast<float>(std::sin(angle(sample))));
        ramp_.insert(ramp_.end(), 2, static_cast<float>((to_double(sample) + 0.5) / to_double(step)));
    }
    for (std::size_t sample = 0; sample < size; sample += step)
        phasors_.emplace_back(std::polar(1.0, -angle(sample)));
}

// The last triangle wraps round to the first sample, as an FFT's own filters do.
void Mixer::add(std::span<const std::complex<float>> samples, std::size_t first,
                std::span<std::complex<float>> mixed) const {
    for (std::size_t done = 0; done < samples.size(); done += step_) {
        const std::size_t index = (first + done) / step_;
        const auto [whole, rising] =
            step_sums(reinterpret_cast<const float*>(&samples[done]), cosines_, sines_.data(), ramp_.data());
        mixed[index] += (whole - rising) * phasors_[index];
        mixed[(index + 1) % mixed.size()] += rising * phasors_[index];
    }
}

} // namespace ozma::pictures
