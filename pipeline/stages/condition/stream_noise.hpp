#pragma once

#include "pipeline/compute/fftw.hpp"

#include <random>
#include <vector>

namespace ozma::dispersed {

/// Voltages are kept or replaced in runs of so many samples.
inline constexpr std::size_t blank_samples = 16;

/// The noise of one stream of voltages, in the bins of a short FFT.
struct StreamNoise {
    std::vector<float> levels;        ///< power per sample; 0 where a bin is left out
    std::vector<float> powers{};      ///< of each segment of that FFT, over the level; 1 where it is blank
    double line_power = 0;            ///< over all the noise's
    std::vector<std::size_t> lines{}; ///< bins that are left out for interference
};

/// Measures streams' noise, and makes more like it. A sample is two floats.
class NoiseMeter {
public:
    NoiseMeter(std::size_t bins, bool complex);

    /// `blank` has a flag for each blank_samples. With `masks`, bins that stand out are dropped.
    StreamNoise measure(std::span<const float> parts, const std::vector<bool>& blank, bool masks);
    /// Puts such noise in the blanks. Silence would lower the level that pulses are measured against. Where a strong
    /// line would click as it stops, the samples fade into the noise.
    void fill(std::span<float> parts, const std::vector<bool>& blank, const StreamNoise& noise, std::uint64_t seed);

private:
    // A segment's floats, from the last to the first.
    std::vector<float> make_noise(const StreamNoise& noise, std::mt19937_64& random);

    std::size_t bins_;
    bool complex_;
    std::vector<float> window_; // for each float of a segment
    Fftw<float> measuring_;
    Fftw<float> making_;
};

} // namespace ozma::dispersed
