// A survey's beam in small, made from the laws of delay and of Doppler shift alone.
#pragma once

#include "tests/support/troubled.hpp"

namespace ozma::test {

/// Its period, like its acceleration, holds at the middle of the recording and the top of the band.
struct Pulsar {
    double period_s = 0;
    double dm = 0;
    double duty = 0.1; ///< at half the height of its Gaussian pulse
    double snr = 15;   ///< of the best boxcar, in a fold of the whitened series at its DM
    double accel_m_s2 = 0;
    double jerk_m_s3 = 0;
    double phase = 0; ///< of a pulse, at the middle
};

/// Spectra of 128 us in channels of 2 MHz, from 1400 MHz down, with Gaussian noise.
class SurveyBeam {
public:
    static constexpr double spectrum_s = 128e-6;

    /// The red noise is in all channels alike, and at DM 0 equals the white noise at `knee_hz`.
    SurveyBeam(std::size_t spectra, std::size_t channels, unsigned seed, double knee_hz = 0);

    [[nodiscard]] double duration_s() const;
    /// From the first channel to the last, at DM 1.
    [[nodiscard]] double sweep_s() const { return delay_of(channels_ - 1); }
    /// The deviation of its pulses in the spectra, with the smearing of the channels and of the sampling.
    [[nodiscard]] double deviation_s(const Pulsar& pulsar) const;
    /// The time of its first pulse at the top of the band.
    [[nodiscard]] double first_pulse_s(const Pulsar& pulsar) const;

    SurveyBeam& add(const Pulsar& pulsar);
    SurveyBeam& add(IndexRange channels, const std::function<double(double time_s)>& value_at);
    /// Spikes whose frequency wanders as a grid's does.
    SurveyBeam& add_mains(double height, double sharpness = 8, double hz = 50.01);

    [[nodiscard]] std::string fil() const;
    [[nodiscard]] SearchResult searched(const PulseSettings& pulsar, SearchSettings settings = {}) const;

private:
    [[nodiscard]] static double delay_of(std::size_t channel);
    [[nodiscard]] double turns_at(const Pulsar& pulsar, double time_s) const;

    std::size_t spectra_;
    std::size_t channels_;
    double knee_hz_;
    std::vector<float> values_; // [spectrum][channel]
};

/// For a failing test to show.
std::string periodic_rows(const SearchResult& result);

} // namespace ozma::test
