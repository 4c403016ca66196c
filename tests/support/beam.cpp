#include "tests/support/beam.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/output/columns.hpp"
#include "pipeline/run/search.hpp"

#include <fmt/core.h>

#include <numbers>

namespace ozma::test {
namespace {

constexpr double beam_top_mhz = 1400;
constexpr double beam_channel_mhz = 2;
constexpr double full_turn = 2 * std::numbers::pi;

} // namespace

SurveyBeam::SurveyBeam(std::size_t spectra, std::size_t channels, unsigned seed, double knee_hz)
    : spectra_(spectra), channels_(channels), knee_hz_(knee_hz), values_(spectra * channels) {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal;
    const double step = full_turn * knee_hz * spectrum_s / std::sqrt(to_double(channels));
    double walk = 0;
    for (std::size_t spectrum = 0; spectrum < spectra; ++spectrum) {
        walk += step * normal(random);
        for (float& value : std::span(values_).subspan(spectrum * channels, channels))
            value = static_cast<float>(100 + walk) + normal(random);
    }
}

double SurveyBeam::duration_s() const {
    return to_double(spectra_) * spectrum_s;
}

double SurveyBeam::delay_of(std::size_t channel) {
    return 4148.808 * (std::pow(beam_top_mhz - beam_channel_mhz * to_double(channel), -2) - std::pow(beam_top_mhz, -2));
}

double SurveyBeam::deviation_s(const Pulsar& pulsar) const {
    return std::hypot(pulsar.duty * pulsar.period_s / 2.355,
                      std::hypot(spectrum_s, pulsar.dm * delay_of(1)) / std::sqrt(12.0));
}

double SurveyBeam::turns_at(const Pulsar& pulsar, double time_s) const {
    const double t = time_s - duration_s() / 2;
    return (t - (pulsar.accel_m_s2 / 2 + pulsar.jerk_m_s3 / 6 * t) * t * t / 299792458) / pulsar.period_s -
           pulsar.phase;
}

double SurveyBeam::first_pulse_s(const Pulsar& pulsar) const {
    return (std::ceil(turns_at(pulsar, 0)) - turns_at(pulsar, 0)) * pulsar.period_s;
}

// The height follows from the harmonics under the Nyquist frequency, each against the noise there. Dedispersion smooths
// the red noise, and a boxcar keeps 94% of a Gaussian's S/N.
SurveyBeam& SurveyBeam::add(const Pulsar& pulsar) {
    const double deviation = deviation_s(pulsar) / pulsar.period_s;
    double squared_snr = 0;
    for (double k = 1; k < pulsar.period_s / spectrum_s / 2 && k * deviation < 1; ++k) {
        const double angle = std::numbers::pi * k / pulsar.period_s * pulsar.dm * sweep_s() + 1e-9;
        const double red = knee_hz_ * pulsar.period_s / k * std::sin(angle) / angle;
        squared_snr +=
            2 * full_turn * deviation * deviation * std::exp(-std::pow(full_turn * k * deviation, 2)) / (1 + red * red);
    }
    const double height = pulsar.snr / 0.943 / std::sqrt(squared_snr * to_double(values_.size()));

    constexpr std::size_t steps = 8192;
    std::vector<float> profile(steps);
    for (std::size_t i = 0; i < steps; ++i)
        for (const double turn : {-2, -1, 0, 1})
            profile[i] += static_cast<float>(
                height * std::exp(-std::pow(((to_double(i) + 0.5) / steps + turn) / deviation, 2) / 2));
    std::vector<double> delays_s;
    while (delays_s.size() < channels_)
        delays_s.push_back(pulsar.dm * delay_of(delays_s.size()));
    for (std::size_t i = 0; i < values_.size(); ++i) {
        const double turns = turns_at(pulsar, (to_double(i / channels_) + 0.5) * spectrum_s - delays_s[i % channels_]);
        values_[i] += profile[static_cast<std::size_t>((turns - std::floor(turns)) * steps) % steps];
    }
    return *this;
}

SurveyBeam& SurveyBeam::add(IndexRange channels, const std::function<double(double)>& value_at) {
    for (std::size_t spectrum = 0; spectrum < spectra_; ++spectrum) {
        const auto more = static_cast<float>(value_at((to_double(spectrum) + 0.5) * spectrum_s));
        for (float& value : std::span(values_).subspan(spectrum * channels_ + channels.first, channels.size()))
            value += more;
    }
    return *this;
}

SurveyBeam& SurveyBeam::add_mains(double height, double sharpness, double hz) {
    return add({0, channels_}, [&](double time_s) {
        const double turns = hz * time_s + 0.05 * std::sin(time_s / 7);
        return height * std::pow(std::max(std::sin(full_turn * turns), 0.0), sharpness);
    });
}

std::string SurveyBeam::fil() const {
    return fil_header({{"nchans", static_cast<std::int32_t>(channels_)}, {"nifs", 1}},
                      {{"fch1", beam_top_mhz}, {"foff", -beam_channel_mhz}, {"tsamp", spectrum_s}}) +
           bytes_of(values_);
}

SearchResult SurveyBeam::searched(const PulseSettings& pulsar, SearchSettings settings) const {
    if (settings.execution.device.kind == DeviceChoice::Kind::automatic)
        settings.execution.device.kind = DeviceChoice::Kind::cpu;
    if (!settings.has("pulsar"))
        settings.searches = {"pulsar"};
    settings.own.put(pulsar);
    return search(*Scratch().open("a.fil", fil()), settings);
}

std::string periodic_rows(const SearchResult& result) {
    std::string text;
    for (const Candidate& row : result.candidates)
        if (row.kind == Kind::periodic)
            text +=
                fmt::format("\n{:.9g} +- {:.2g} s, DM {:.2f} +- {:.2g}, {:.1f} +- {:.2g} m/s^2, S/N {:.1f} {}",
                            *row.period_s, row.period_error_s.value_or(0), *row.dm, row.dm_error.value_or(0),
                            row.accel_m_s2.value_or(0), row.accel_error_m_s2.value_or(0), *row.snr, flags_text(row));
    return text;
}

} // namespace ozma::test
