#pragma once

#include "fft/sample_format.hpp"

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

namespace ozma {

/// The FFT size at which a tone's strength is stated.
inline constexpr std::size_t snr_fft_size = 32768;

struct Tone {
    double frequency_hz = 0; ///< baseband, at `start_s`
    /// Its power over the mean noise's in one bin of one unwindowed spectrum, before any rounding to few bits.
    double snr = 0;
    double drift_hz_per_s = 0;
    double start_s = 0;
    double duration_s = std::numeric_limits<double>::infinity();
};

/// Complex Gaussian noise with tones in it.
struct Simulation {
    fft::SampleFormat format = fft::cs8; ///< one of the headerless formats'
    double sample_rate_hz = 2.5e6;
    std::uint64_t samples = 0;
    std::uint64_t seed = 1;
    double slope_db = 0; ///< by how much the noise rises from -1/4 to +1/4 of the sample rate, along a sine
    std::vector<Tone> tones{};
};

/// Hands the packed samples to `write`, piece by piece. The same simulation always gives the same bytes.
/// Throws InputError for a tone outside the band.
void simulate(const Simulation& simulation, const std::function<void(std::span<const std::byte>)>& write);

} // namespace ozma
