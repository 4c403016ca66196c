// Searches samples that are in memory: noise, and a weak tone that drifts by 2 Hz/s.
#include <ozma/search.hpp>

#include <complex>
#include <cstdio>
#include <numbers>
#include <random>

namespace {

constexpr double sample_rate_hz = 100'000;

std::vector<std::complex<float>> made_up_samples() {
    std::vector<std::complex<float>> samples(2'000'000);
    std::mt19937 random(1);
    std::normal_distribution<float> noise;
    for (std::size_t i = 0; i < samples.size(); ++i) {
        const double time_s = static_cast<double>(i) / sample_rate_hz;
        const double turns = 12'000 * time_s + 2.0 / 2 * time_s * time_s;
        samples[i] = {noise(random), noise(random)};
        samples[i] += std::complex<float>(std::polar(0.02, 2 * std::numbers::pi * turns));
    }
    return samples;
}

} // namespace

int main() try {
    const std::vector<std::complex<float>> samples = made_up_samples();
    ozma::MemorySource source(std::as_bytes(std::span(samples)));
    const ozma::Job job{{"format", "cf32"},
                        {"sample_rate", sample_rate_hz},
                        {"center_frequency", "1420MHz"},
                        {"search", "drift"},
                        {"max_drift", 4}};

    const ozma::Result result = ozma::run(job, source);
    for (const ozma::Result::Candidate& candidate : result.candidates)
        std::printf("%s at %.3f MHz, %+.1f Hz/s\n", candidate.kind.c_str(), candidate.frequency_hz / 1e6,
                    candidate.drift_hz_per_s.value_or(0));
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
