// Real samples are the real parts of complex ones, times the root of 2, whose signals lie at positive frequencies.
#include "pipeline/simulate/simulation.hpp"

#include "fft/transform.hpp"
#include "pipeline/compute/devices.hpp"
#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/dispersion.hpp"
#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"

#include <boost/random/normal_distribution.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <complex>
#include <cstring>
#include <numbers>
#include <random>

namespace ozma {
namespace {

// A simulation's pulse as it is recorded, at each of its times.
class PulseTrain {
public:
    // `number` tells the simulation's pulses apart. Throws InputError if the pulse does not fit the simulation.
    PulseTrain(const Simulation& simulation, std::size_t number);

    void add_to(std::uint64_t first_sample, std::span<std::complex<double>> samples) const;
    // An upper bound on the amplitude, even where the sweeps of several pulses overlap.
    [[nodiscard]] double peak() const { return peak_; }

private:
    [[nodiscard]] double lag_at(double start) const;
    [[nodiscard]] double start_of(double turn) const;

    std::vector<std::complex<double>> wave_;
    double start_ = 0; // the sample at which the first pulse's wave starts
    double period_ = 0;
    // The pulsar's acceleration and jerk over the speed of light, with time in samples.
    double accel_ = 0;
    double jerk_ = 0;
    double middle_ = 0; // where the wave of a pulse in the middle of the recording starts
    double peak_ = 0;
};

constexpr std::size_t tail_samples = 1024; // kept on either side of the sweep
constexpr double most_speed = 0.1;         // of a pulsar, over that of light

std::complex<double> phasor(double turns) {
    return std::polar(1.0, 2 * std::numbers::pi * (turns - std::floor(turns)));
}

PulseTrain::PulseTrain(const Simulation& simulation, std::size_t number) {
    const Pulse& pulse = simulation.pulses[number];
    const double rate_hz = simulation.sample_rate_hz;
    const double top_hz = simulation.center_frequency_hz + simulation.band_hz() / 2;
    if (top_hz <= simulation.band_hz())
        throw InputError("the band reaches down to 0 Hz, where dispersion has no end; raise --center-frequency");
    if (pulse.time_s * rate_hz >= to_double(simulation.samples))
        throw InputError(fmt::format("a pulse at {} s lies after the recording's end; raise --duration", pulse.time_s));
    const double sweep = pulse.dm * (delay_s(top_hz - simulation.band_hz()) - delay_s(top_hz)) * rate_hz;
    const std::size_t stride = simulation.format.complex ? 1 : 2;
    const double draws = std::max(std::round(pulse.width_s * simulation.band_hz()), 1.0);
    const double width = (draws - 1) * to_double(stride) + 1;
    const double length = std::abs(sweep) + width + 2 * tail_samples;
    if (length > fft::max_size)
        throw InputError(fmt::format("a pulse of DM {} and width {} s would last {:.3g} samples, and the most is {}",
                                     pulse.dm, pulse.width_s, length, fft::max_size));
    period_ = pulse.period_s * rate_hz;
    if (period_ > 0 && period_ < std::max(width, 2.0))
        throw InputError(fmt::format("a period of {} s is shorter than the pulse", pulse.period_s));

    // The burst has samples of equal amplitude and random phase: noise whose energy is exact. For real samples
    // it fills every second place, so that exactly half of its energy lies at positive frequencies.
    const std::size_t size = std::bit_ceil(whole_up(length));
    const std::size_t first = tail_samples + whole_up(std::max(-sweep, 0.0));
    Fftw<double> fft(size, true);
    const std::span values(reinterpret_cast<std::complex<double>*>(fft.input().data()), size);
    std::ranges::fill(values, 0);
    std::mt19937_64 random(simulation.seed + number);
    for (std::size_t n = 0; n < whole_up(width); n += stride)
        values[first + n] =
            to_double(stride) * std::sqrt(pulse.snr / std::sqrt(draws)) * phasor(to_double(random()) * 0x1p-64);

    const std::span<const std::complex<double>> spectrum = fft.run();
    const double side = simulation.sideband == Sideband::upper ? 1 : -1;
    for (std::size_t k = 0; k < size; ++k) {
        const double baseband_hz = rate_hz * (to_double(k) / to_double(size) - (k < size / 2 ? 0 : 1));
        const double hz = simulation.center_frequency_hz + side * (baseband_hz - simulation.middle_hz());
        values[k] =
            simulation.format.complex || k < size / 2
                ? std::conj(spectrum[k] * phasor(side * pulse.dm * dispersion_turns(hz, top_hz))) / to_double(size)
                : 0;
    }
    for (const std::complex<double> value : fft.run().first(whole_up(length))) {
        wave_.push_back(std::conj(value));
        peak_ = std::max(peak_, std::abs(value));
    }
    peak_ *= period_ > 0 ? std::sqrt(std::ceil((std::abs(sweep) + width) / period_)) : 1;
    start_ = pulse.time_s * rate_hz - (width - 1) / 2 - to_double(first);

    middle_ = start_ + to_double(simulation.samples) / 2 - pulse.time_s * rate_hz;
    accel_ = pulse.accel_m_s2 / light_m_s / rate_hz;
    jerk_ = pulse.jerk_m_s3 / light_m_s / rate_hz / rate_hz;
    const double reach = std::max(middle_ - start_, to_double(simulation.samples) / 2) + length + 2 * period_;
    if (std::abs(accel_) * reach + std::abs(jerk_) * reach * reach / 2 > most_speed)
        throw InputError(fmt::format("an acceleration of {} m/s^2 and a jerk of {} m/s^3 would bring the pulsar to "
                                     "over {} of the speed of light",
                                     pulse.accel_m_s2, pulse.jerk_m_s3, most_speed));
}

// How many samples the pulsar's motion delays a pulse whose wave starts there.
double PulseTrain::lag_at(double start) const {
    const double time = start - middle_;
    return time * time * (accel_ / 2 + jerk_ * time / 6);
}

// The lag depends on the time that it leads to. Each round cuts the error to `most_speed` of what it was, or less.
double PulseTrain::start_of(double turn) const {
    constexpr int rounds = 16;
    double start = start_ + turn * period_;
    for (int round = 0; round < rounds; ++round)
        start = start_ + turn * period_ + (lag_at(start) - lag_at(start_));
    return start;
}

void PulseTrain::add_to(std::uint64_t first_sample, std::span<std::complex<double>> samples) const {
    const double from = to_double(first_sample);
    const double earliest = from - to_double(wave_.size());
    const double steady = earliest - start_ - (lag_at(earliest) - lag_at(start_));
    const double first_turn = period_ > 0 && earliest > start_ ? std::floor(steady / period_) : 0;
    for (double turn = first_turn; (period_ > 0 || turn == 0) && start_of(turn) < from + to_double(samples.size());
         ++turn) {
        const double offset = std::round(start_of(turn)) - from;
        // Pulses of the same phase would make a comb of lines.
        const std::complex<double> phase =
            phasor(to_double(std::mt19937(static_cast<std::uint32_t>(turn))()) * 0x1p-32);
        const auto index = [&](double at) {
            return static_cast<std::size_t>(std::clamp(at, 0.0, to_double(samples.size())));
        };
        for (std::size_t n = index(offset); n < index(offset + to_double(wave_.size())); ++n)
            samples[n] += phase * wave_[static_cast<std::size_t>(to_double(n) - offset)];
    }
}

using Samples = std::vector<std::complex<double>>;

constexpr std::size_t piece_samples = 1 << 16;

// Noise of mean power 1 with one more sample in front, the last of the piece before. Each piece has its own
// generator, whose first draw is the piece's last sample. Boost's distribution, unlike the standard library's, gives
// the same numbers everywhere.
Samples white_noise(std::uint64_t seed, std::uint64_t piece) {
    const auto draw = [seed](std::uint64_t number, auto first, auto last) {
        std::seed_seq seeds{seed, seed >> 32, number, number >> 32};
        std::mt19937_64 random(seeds);
        boost::random::normal_distribution<double> normal(0, std::sqrt(0.5));
        std::generate(first, last, [&] { return std::complex<double>{normal(random), normal(random)}; });
    };
    Samples noise(piece_samples + 1);
    draw(piece + 1, noise.rbegin(), noise.rend() - 1);
    draw(piece, noise.begin(), noise.begin() + 1);
    return noise;
}

// y[n] = x[n] + i a x[n - 1] has the power response 1 + a^2 + 2 a sin(2 pi f / rate). With -a in place of i a, its
// last term is -2 a cos(2 pi f / rate).
Samples sloping_noise(const Simulation& simulation, std::uint64_t piece) {
    const double ratio = std::pow(10, simulation.slope_db / 20);
    const double a = (ratio - 1) / (ratio + 1);
    const double scale = 1 / std::sqrt(1 + a * a);
    const std::complex<double> echo = simulation.format.complex ? std::complex(0.0, a) : -a;
    Samples samples = white_noise(simulation.seed, piece);
    for (std::size_t n = 0; n < piece_samples; ++n)
        samples[n] = (samples[n + 1] + echo * samples[n]) * scale;
    samples.resize(std::min<std::uint64_t>(piece_samples, simulation.samples - piece * piece_samples));
    return samples;
}

// A real tone has half of its power in its mirror image.
double amplitude_of(const Tone& tone, const Simulation& simulation) {
    return std::sqrt(tone.snr / snr_fft_size * simulation.sample_rate_hz / simulation.band_hz());
}

void add_tone(const Tone& tone, const Simulation& simulation, std::uint64_t first_sample, Samples& samples) {
    const double rate_hz = simulation.sample_rate_hz;
    const double start_hz = simulation.middle_hz() + tone.frequency_hz;
    const auto index_at = [&](double time_s) {
        return static_cast<std::size_t>(
            std::clamp(std::round(time_s * rate_hz) - to_double(first_sample), 0.0, to_double(samples.size())));
    };
    const auto phasor = [](long double turns) {
        return std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(turns - std::floor(turns)));
    };
    const std::size_t begin = index_at(tone.start_s);
    const std::size_t end = index_at(tone.start_s + tone.duration_s);
    const long double t = static_cast<long double>(first_sample + begin) / rate_hz - tone.start_s;
    const double dt = 1 / rate_hz;

    // The phase is f t + drift t^2 / 2, so its step grows by a constant.
    std::complex<double> value = amplitude_of(tone, simulation) * phasor((start_hz + tone.drift_hz_per_s * t / 2) * t);
    std::complex<double> step = phasor((start_hz + tone.drift_hz_per_s * (t + dt / 2)) * dt);
    const std::complex<double> growth = phasor(tone.drift_hz_per_s * dt * dt);
    for (std::size_t n = begin; n < end; ++n) {
        samples[n] += value;
        value *= step;
        step *= growth;
    }
}

template <typename Word>
void pack_words(std::span<const double> parts, double gain, double zero, std::span<std::byte> bytes) {
    using Range = std::numeric_limits<Word>;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        const double value = parts[i] * gain + zero;
        const auto word = static_cast<Word>(
            Range::is_integer ? std::clamp(std::rint(value), to_double(Range::lowest()), to_double(Range::max()))
                              : value);
        std::memcpy(&bytes[i * sizeof word], &word, sizeof word);
    }
}

// Integers have room for all the tones, the brightest pulse and six standard deviations of noise.
double gain_for(const Simulation& simulation, std::span<const PulseTrain> trains) {
    double peak = 6 * std::sqrt(0.5);
    if (!trains.empty())
        peak += std::ranges::max_element(trains, {}, &PulseTrain::peak)->peak();
    for (const Tone& tone : simulation.tones)
        peak += amplitude_of(tone, simulation);
    peak *= simulation.format.complex ? 1 : std::numbers::sqrt2;
    return std::ldexp(1, static_cast<int>(simulation.format.bits) - 1) / peak;
}

std::vector<std::byte> pack(const fft::SampleFormat& format, double gain, Samples samples) {
    const std::span parts(reinterpret_cast<double*>(samples.data()), format.parts() * samples.size());
    for (std::size_t n = 0; !format.complex && n < parts.size(); ++n)
        parts[n] = std::numbers::sqrt2 * samples[n].real();
    std::vector<std::byte> bytes(format.bytes(samples.size()));
    if (format.bits == 32)
        pack_words<float>(parts, 1, 0, bytes);
    else if (format.bits == 16)
        pack_words<std::int16_t>(parts, gain, 0, bytes);
    else if (format.bits == 8)
        (format.is_signed ? pack_words<std::int8_t> : pack_words<std::uint8_t>)(parts, gain, format.zero, bytes);
    else
        for (std::size_t i = 0; i < parts.size(); ++i)
            bytes[i / 8] |= static_cast<std::byte>(parts[i] > 0) << i % 8;
    return bytes;
}

} // namespace

void simulate(const Simulation& simulation, const std::function<void(std::span<const std::byte>)>& write) {
    for (const Tone& tone : simulation.tones) {
        if (std::abs(tone.frequency_hz) > simulation.band_hz() / 2)
            throw InputError(
                fmt::format("a tone at {} Hz lies outside the band; give its offset from the centre, within {} Hz",
                            tone.frequency_hz, simulation.band_hz() / 2));
        if (tone.start_s * simulation.sample_rate_hz >= to_double(simulation.samples))
            throw InputError(
                fmt::format("a burst at {} s lies after the recording's end; raise --duration", tone.start_s));
    }

    std::vector<PulseTrain> trains;
    while (trains.size() < simulation.pulses.size())
        trains.emplace_back(simulation, trains.size());
    const double gain = gain_for(simulation, trains);

    const auto make_piece = [&](std::uint64_t piece) {
        Samples samples = sloping_noise(simulation, piece);
        for (const Tone& tone : simulation.tones)
            add_tone(tone, simulation, piece * piece_samples, samples);
        for (const PulseTrain& train : trains)
            train.add_to(piece * piece_samples, samples);
        return pack(simulation.format, gain, std::move(samples));
    };
    run_in_order(
        fft::divide_up(simulation.samples, piece_samples), {available_cores(), 4 * available_cores()},
        [&] { return make_piece; }, write);
}

} // namespace ozma
