#include "pipeline/simulate/pulse_train.hpp"

#include "fft/transform.hpp"
#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/dispersion.hpp"
#include "pipeline/core/number.hpp"

#include <fmt/core.h>

#include <bit>
#include <numbers>
#include <random>

namespace ozma {
namespace {

constexpr std::size_t tail_samples = 1024; // kept on either side of the sweep

std::complex<double> phasor(double turns) {
    return std::polar(1.0, 2 * std::numbers::pi * (turns - std::floor(turns)));
}

} // namespace

PulseTrain::PulseTrain(const Simulation& simulation, std::size_t number) {
    const Pulse& pulse = simulation.pulses[number];
    const double rate_hz = simulation.sample_rate_hz;
    const double top_hz = simulation.center_frequency_hz + rate_hz / 2;
    if (top_hz <= rate_hz)
        throw InputError("the band reaches down to 0 Hz, where dispersion has no end; raise --center-frequency");
    if (pulse.time_s * rate_hz >= to_double(simulation.samples))
        throw InputError(fmt::format("a pulse at {} s lies after the recording's end; raise --duration", pulse.time_s));
    const double sweep = pulse.dm * (delay_s(top_hz - rate_hz) - delay_s(top_hz)) * rate_hz;
    const double width = std::max(std::round(pulse.width_s * rate_hz), 1.0);
    const double length = std::abs(sweep) + width + 2 * tail_samples;
    if (length > fft::max_size)
        throw InputError(fmt::format("a pulse of DM {} and width {} s would last {:.3g} samples, and the most is {}",
                                     pulse.dm, pulse.width_s, length, fft::max_size));
    period_ = pulse.period_s * rate_hz;
    if (period_ > 0 && period_ < std::max(width, 2.0))
        throw InputError(fmt::format("a period of {} s is shorter than the pulse", pulse.period_s));

    // The burst has samples of equal amplitude and random phase: noise whose energy is exact.
    const std::size_t size = std::bit_ceil(whole_up(length));
    const std::size_t first = tail_samples + whole_up(std::max(-sweep, 0.0));
    Fftw<double> fft(size, true);
    const std::span values(reinterpret_cast<std::complex<double>*>(fft.input().data()), size);
    std::ranges::fill(values, 0);
    std::mt19937_64 random(simulation.seed + number);
    for (std::complex<double>& value : values.subspan(first, whole_up(width)))
        value = std::sqrt(pulse.snr / std::sqrt(width)) * phasor(to_double(random()) * 0x1p-64);

    const std::span<const std::complex<double>> spectrum = fft.run();
    const double side = simulation.sideband == Sideband::upper ? 1 : -1;
    for (std::size_t k = 0; k < size; ++k) {
        const double hz =
            simulation.center_frequency_hz + side * rate_hz * (to_double(k) / to_double(size) - (k < size / 2 ? 0 : 1));
        values[k] = std::conj(spectrum[k] * phasor(side * pulse.dm * dispersion_turns(hz, top_hz))) / to_double(size);
    }
    for (const std::complex<double> value : fft.run().first(whole_up(length))) {
        wave_.push_back(std::conj(value));
        peak_ = std::max(peak_, std::abs(value));
    }
    peak_ *= period_ > 0 ? std::sqrt(std::ceil((std::abs(sweep) + width) / period_)) : 1;
    start_ = pulse.time_s * rate_hz - (width - 1) / 2 - to_double(first);
}

void PulseTrain::add_to(std::uint64_t first_sample, std::span<std::complex<double>> samples) const {
    const double from = to_double(first_sample);
    const double first_turn =
        period_ > 0 ? std::max(std::floor((from - to_double(wave_.size()) - start_) / period_), 0.0) : 0;
    for (double turn = first_turn;
         (period_ > 0 || turn == 0) && start_ + turn * period_ < from + to_double(samples.size()); ++turn) {
        const double offset = std::round(start_ + turn * period_) - from;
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

} // namespace ozma
