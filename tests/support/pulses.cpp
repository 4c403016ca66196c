#include "tests/support/pulses.hpp"

#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/number.hpp"
#include "tests/support/writers.hpp"

#include <fmt/core.h>

#include <numbers>
#include <numeric>
#include <random>

namespace ozma::test {
namespace {

constexpr double spectrum_s = 1e-3;
constexpr double channel_mhz = 2;
constexpr double first_mhz = 1500;

double delay_s(double hz, double top_hz) {
    return 4148.808 * (std::pow(hz / 1e6, -2) - std::pow(top_hz / 1e6, -2));
}

} // namespace

double Tuning::sweep() const {
    return delay_s(center_hz - rate_hz / 2, center_hz + rate_hz / 2) * rate_hz;
}

void Tuning::describe(RecordingInfo& info) const {
    info.sample_rate_hz = rate_hz;
    info.center_frequency_hz = center_hz;
    info.sidebands = {sideband};
}

// A frequency's phase is the integral of the delays up to it, which is summed here bin by bin.
Samples wave_of(const Dispersed& pulse, std::size_t count, const Tuning& tuning, unsigned seed) {
    Fftw<double> fft(count, true);
    const std::span values(reinterpret_cast<std::complex<double>*>(fft.input().data()), count);
    std::ranges::fill(values, 0);
    std::mt19937 random(seed);
    std::normal_distribution<double> normal;
    double energy = 0;
    for (std::complex<double>& value : values.first(whole_up(pulse.width)))
        energy += std::norm(value = {normal(random), normal(random)});

    const std::span<const std::complex<double>> bins = fft.run();
    const double side = tuning.sideband == Sideband::upper ? 1 : -1;
    double turns = 0;
    for (std::size_t i = 0; i < count; ++i) {
        const std::size_t k = (i + count / 2) % count;
        values[k] = std::conj(
            bins[k] * std::polar(std::sqrt(pulse.energy / energy) / to_double(count), -2 * std::numbers::pi * turns));
        const double hz = tuning.center_hz + side * tuning.rate_hz * ((to_double(i) + 0.5) / to_double(count) - 0.5);
        turns += (pulse.time - (pulse.width - 1) / 2 + pulse.dm * delay_s(hz, tuning.top_hz) * tuning.rate_hz) /
                 to_double(count);
    }
    Samples wave;
    for (const std::complex<double> value : fft.run())
        wave.emplace_back(std::conj(value));
    return wave;
}

Voltages with_pulses(Voltages voltages, const std::vector<Dispersed>& pulses, const Tuning& tuning) {
    for (const Dispersed& pulse : pulses)
        std::ranges::transform(wave_of(pulse, voltages.samples.size(), tuning), voltages.samples,
                               voltages.samples.begin(), std::plus{});
    return voltages;
}

SearchResult search_pulses(const Recording& recording, const PulseSettings& pulse, SearchSettings settings) {
    if (settings.execution.device.kind == DeviceChoice::Kind::automatic)
        settings.execution.device.kind = DeviceChoice::Kind::cpu;
    settings.searches = {"pulse"};
    settings.own.put(pulse);
    return search(recording, settings);
}

SearchResult search_pulses(const Voltages& voltages, const PulseSettings& pulse, Format format, const Tuning& tuning,
                           const SearchSettings& settings) {
    MemoryRecording recording(voltages, format);
    tuning.describe(recording.info);
    return search_pulses(recording, pulse, settings);
}

SearchResult search_pulses(const Dynamic& spectra, const PulseSettings& pulse, const SearchSettings& settings) {
    return search_pulses(*Scratch().open("a.fil", spectra.fil()), pulse, settings);
}

double snr_near(const SearchResult& result, double time_s, double within_s) {
    double best = 0;
    for (const Candidate& candidate : result.candidates)
        best = std::abs(candidate.time_s - time_s) < within_s ? std::max(best, *candidate.snr) : best;
    return best;
}

float masked_at(const SearchResult& result, double frequency_hz, double time_s) {
    const Panel& map = result.outcomes.at<pulse::Outcome>().masks.value();
    return map.values.at(map.y.value().nearest_cell(time_s) * map.x.cells + map.x.nearest_cell(frequency_hz));
}

bool is_right(const Candidate& candidate, const Dispersed& pulse, double rate_hz, double sweep) {
    return candidate.kind == Kind::pulse && std::abs(candidate.time_s * rate_hz - pulse.time) <= pulse.width + 1 &&
           std::abs(*candidate.dm - pulse.dm) * sweep <= 2 * (pulse.width + 1);
}

std::size_t drop_interference(SearchResult& result) {
    return std::erase_if(result.candidates,
                         [](const Candidate& candidate) { return std::ranges::count(candidate.flags, Flag::rfi) > 0; });
}

std::string faults(const SearchResult& result, const std::vector<Dispersed>& pulses, double sweep) {
    const RecordingInfo& info = result.axes.recording();
    const double rate_hz = info.sample_rate_hz / (info.spectra || info.sample_format.complex ? 1 : 2);
    bool right = result.candidates.size() == pulses.size();
    for (const Dispersed& pulse : pulses)
        right = right && std::ranges::count_if(result.candidates, [&](const Candidate& candidate) {
                             return is_right(candidate, pulse, rate_hz, sweep);
                         }) == 1;
    std::string text = "found:";
    for (const Candidate& c : result.candidates)
        text += fmt::format(" DM {:.2f} at {:.1f}, {:.0f} wide, {:.1f} sigma;", *c.dm, c.time_s * rate_hz,
                            *c.width_s * rate_hz, c.sigma);
    return right ? "" : text;
}

Dynamic::Dynamic(std::size_t spectra, std::size_t channels, unsigned seed)
    : spectra_(spectra), channels_(channels), values_(spectra * channels) {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal;
    std::ranges::generate(values_, [&] { return normal(random); });
}

double Dynamic::delay(std::size_t channel) const {
    return delay_s((first_mhz - channel_mhz * to_double(channel)) * 1e6, first_mhz * 1e6) / spectrum_s;
}

Dynamic& Dynamic::pulse(const Dispersed& pulse, double period, std::optional<IndexRange> channels) {
    std::vector<float> shape(values_.size());
    const IndexRange lit = channels.value_or(IndexRange{0, channels_});
    for (std::size_t channel = lit.first; channel < lit.end; ++channel) {
        const double centre = pulse.time + pulse.dm * delay(channel);
        for (std::size_t spectrum = 0; spectrum < spectra_; ++spectrum) {
            const double after = to_double(spectrum) + 0.5 - centre;
            if (const double widths = (period > 0 ? std::remainder(after, period) : after) / pulse.width;
                std::abs(widths) < 3)
                shape[spectrum * channels_ + channel] = static_cast<float>(std::exp2(-4 * widths * widths));
        }
    }
    const auto size = static_cast<float>(pulse.energy /
                                         std::sqrt(std::inner_product(shape.begin(), shape.end(), shape.begin(), 0.0)));
    for (std::size_t i = 0; i < shape.size(); ++i)
        values_[i] += size * shape[i];
    return *this;
}

Dynamic& Dynamic::add(IndexRange spectra, IndexRange channels, const std::function<double(std::size_t)>& value_at) {
    for (std::size_t spectrum = spectra.first; spectrum < spectra.end; ++spectrum)
        for (std::size_t channel = channels.first; channel < channels.end; ++channel)
            values_[spectrum * channels_ + channel] += static_cast<float>(value_at(spectrum));
    return *this;
}

double Dynamic::folded_snr(double dm, double period) const {
    const auto phases = static_cast<std::size_t>(period);
    std::vector<double> profile(phases);
    for (std::size_t channel = 0; channel < channels_; ++channel) {
        const auto late = static_cast<std::size_t>(std::lround(dm * delay(channel)));
        for (std::size_t spectrum = late; spectrum < spectra_; ++spectrum)
            profile[static_cast<std::size_t>(std::fmod(to_double(spectrum - late), period) / period *
                                             to_double(phases))] += values_[spectrum * channels_ + channel];
    }
    const double mean = std::reduce(profile.begin(), profile.end()) / to_double(phases);
    double best = 0;
    for (std::size_t start = 0; start < phases; ++start) {
        double sum = 0;
        for (std::size_t width = 1; width < phases / 4; ++width) {
            sum += profile[(start + width) % phases] - mean;
            const double duty = to_double(width) / to_double(phases);
            best = std::max(best, sum / std::sqrt(to_double(values_.size()) * duty * (1 - duty)));
        }
    }
    return best;
}

std::string Dynamic::fil(bool rising) const {
    std::vector<float> powers(values_.size());
    for (std::size_t i = 0; i < powers.size(); ++i)
        powers[i] = 100 + values_[rising ? i - i % channels_ + channels_ - 1 - i % channels_ : i];
    return fil_header({{"nchans", static_cast<std::int32_t>(channels_)}, {"nifs", 1}},
                      {{"fch1", first_mhz - (rising ? channel_mhz * to_double(channels_ - 1) : 0)},
                       {"foff", rising ? channel_mhz : -channel_mhz},
                       {"tsamp", spectrum_s}}) +
           bytes_of(powers);
}

} // namespace ozma::test
