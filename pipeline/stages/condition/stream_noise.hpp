#pragma once

#include "pipeline/compute/fftw.hpp"

#include <random>
#include <vector>

namespace ozma::dispersed {

/// Voltages are blanked in groups of this many samples.
inline constexpr std::size_t blank_samples = 16;

/// The noise of one stream of voltages, in the bins of a short FFT.
struct StreamNoise {
    std::vector<float> levels;        ///< power per sample; 0 where a bin is left out
    std::vector<float> powers{};      ///< [FFT segment]: its power over the mean; 1 where it is blank
    double line_power = 0;            ///< the lines' total power over the noise's
    std::vector<std::size_t> lines{}; ///< bins that are left out for interference
};

/// Measures a stream's bandpass by averaging windowed FFTs, and makes noise with that bandpass. A sample is two floats.
class NoiseMeter {
public:
    NoiseMeter(std::size_t bins, bool complex);

    /// `blank` has a flag for each blank_samples. With `masks`, bins that stand out are dropped.
    StreamNoise measure(std::span<const float> parts, const std::vector<bool>& blank, bool masks);
    /// Fills the blanks with noise of the measured bandpass, since zeros would lower the level that pulses are measured
    /// against. Cutting a strong line off would make a broadband click, so the samples then fade into the noise.
    void fill(std::span<float> parts, const std::vector<bool>& blank, const StreamNoise& noise, std::uint64_t seed);

private:
    // Returns one segment of noise, in reverse order.
    std::vector<float> make_noise(const StreamNoise& noise, std::mt19937_64& random);

    std::size_t bins_;
    bool complex_;
    std::vector<float> window_; // for each float of a segment
    Fftw<float> measuring_;
    Fftw<float> making_;
};

} // namespace ozma::dispersed
