#pragma once

#include "fft/sample_format.hpp"
#include "pipeline/input/settings.hpp"

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

namespace ozma {

/// The FFT size at which a tone's strength is stated.
inline constexpr std::size_t snr_fft_size = 32768;

struct Tone {
    double frequency_hz = 0; ///< from the band's centre, at `start_s`
    /// Its power over the mean noise's in one bin of one unwindowed spectrum, before any rounding to few bits.
    double snr = 0;
    double drift_hz_per_s = 0;
    double start_s = 0;
    double duration_s = std::numeric_limits<double>::infinity();
};

/// A burst of noise over the whole band, dispersed.
struct Pulse {
    double dm = 0;
    /// Its energy over the root of its width, with one sample's noise as 1, before any rounding to few bits. Two
    /// real samples count as one.
    double snr = 0;
    double time_s = 0;   ///< of its centre, at the top of the band
    double width_s = 0;  ///< at least one sample
    double period_s = 0; ///< if not 0, it repeats from then on
    // These, and the period, hold at the middle of the recording.
    double accel_m_s2 = 0; ///< along the line of sight; positive where the period lengthens
    double jerk_m_s3 = 0;
};

/// Gaussian noise with tones and pulses in it.
struct Simulation {
    fft::SampleFormat format = fft::cs8; ///< one of the headerless formats'
    double sample_rate_hz = 2.5e6;
    std::uint64_t samples = 0;
    std::uint64_t seed = 1;
    /// By how much the noise rises, along a sine: across the middle half of a complex band, or all of a real one.
    double slope_db = 0;
    std::vector<Tone> tones{};
    std::vector<Pulse> pulses{};
    // These matter only to pulses.
    double center_frequency_hz = 1420e6;
    Sideband sideband = Sideband::upper;

    [[nodiscard]] double band_hz() const { return format.complex ? sample_rate_hz : sample_rate_hz / 2; }
    /// The band's centre, at baseband.
    [[nodiscard]] double middle_hz() const { return format.complex ? 0 : sample_rate_hz / 4; }
};

/// Hands the packed samples to `write`, piece by piece. The same simulation always gives the same bytes.
/// Throws InputError for a signal outside the recording.
void simulate(const Simulation& simulation, const std::function<void(std::span<const std::byte>)>& write);

} // namespace ozma
