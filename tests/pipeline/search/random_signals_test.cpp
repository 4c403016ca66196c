// Each search, with its sizes and its signal drawn at random from the whole range that it allows. A convenient value,
// such as a period of a whole number of bins, can hide a fault that loses most real signals.
#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/tracks.hpp"

#include <random>

namespace ozma::test {
namespace {

const SearchSettings strict{.false_alarms = 1e-6};

class Dice {
public:
    explicit Dice(unsigned seed) : random_(seed) {}

    double between(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }
    /// Each octave is as likely.
    double scale(double low, double high) { return low * std::pow(high / low, between(0, 1)); }
    std::size_t count(double low, double high) { return static_cast<std::size_t>(scale(low, high)); }

private:
    std::mt19937 random_;
};

TEST_CASE("folding finds a pulsar of any period, duty cycle and number of turns, with a direct fold's S/N", "[slow]") {
    const unsigned seed = GENERATE(range(0U, 80U));
    Dice dice(seed);
    const double period = dice.scale(4.2, 20000);
    const std::size_t samples = dice.count(std::max(5 * period, 4096.0), 500000);
    const double width = std::max(period * dice.scale(0.01, 0.2), 1.0);
    const double slack = width * period / to_double(samples);
    const std::size_t channels = seed % 4 == 0 && samples < 100000 ? 8 : 1;
    Dynamic spectra(samples, channels, seed);
    const double dm_max = channels > 1 ? std::min(6 * width, to_double(samples) / 20) / spectra.sweep() : 0;
    const double dm = dice.between(0.5, 1) * dm_max;
    spectra.pulse({dm, dice.between(0, period), width, 25}, period);
    INFO("seed " << seed << ": " << samples << " samples, period " << period << ", width " << width << ", DM " << dm);

    std::vector<Candidate> found = search_pulses(spectra,
                                                 {.dm_max = dm_max,
                                                  .min_period_s = (period / dice.between(1.001, 1.2) - slack) / 1000,
                                                  .max_period_s = (period * dice.between(1.001, 1.2) + slack) / 1000},
                                                 strict)
                                       .candidates;
    std::erase_if(found, [](const Candidate& candidate) { return candidate.kind != Kind::periodic; });
    REQUIRE(found.size() == 1);
    CHECK(*found[0].period_s * 1000 == Approx(period).margin(slack).epsilon(0));
    CHECK(*found[0].snr > 0.9 * spectra.folded_snr(dm, period));
}

TEST_CASE("a single pulse in spectra is found at any width, DM and time", "[slow]") {
    const unsigned seed = GENERATE(range(0U, 40U));
    Dice dice(seed);
    const std::size_t channels = dice.count(3, 300);
    const std::size_t samples = dice.count(1000, 2e6 / to_double(channels));
    const double width = dice.scale(1, std::min(100.0, to_double(samples) / 100));
    const double sweep =
        dice.scale(4 * width, std::max(4 * width, std::min(to_double(channels) * width, to_double(samples) / 4)));
    Dynamic spectra(samples, channels, seed);
    const Dispersed pulse{sweep / spectra.sweep(), dice.between(2 * width, to_double(samples) - sweep - 2 * width),
                          width, 20};
    INFO("seed " << seed << ": " << samples << " spectra of " << channels << ", sweep " << sweep << ", width "
                 << width);
    const SearchResult result =
        search_pulses(spectra.pulse(pulse), {.dm_max = pulse.dm * dice.between(1, 3), .max_width_s = 0.12}, strict);
    REQUIRE(faults(result, {pulse}, spectra.sweep()) == no_faults);
    CHECK(*result.candidates[0].snr > (width > 2 ? 14 : 11));
}

TEST_CASE("a pulse in voltages is found at any width, sweep, tuning and time") {
    const unsigned seed = GENERATE(range(0U, 30U));
    Dice dice(seed);
    const double rate_hz = dice.scale(1e5, 2e7);
    const double center_hz = rate_hz * dice.scale(3, 1000);
    const Tuning tuning{center_hz, rate_hz, center_hz + rate_hz / 2, seed % 2 == 0 ? Sideband::upper : Sideband::lower};
    const Voltages noise(dice.count(200, 2000), 128, seed);
    const double samples = to_double(noise.samples.size());
    const double width = std::floor(dice.scale(1, 200));
    const double sweep = dice.scale(20 * width + 100, samples / 4);
    const double range = dice.scale(1, 10) * width / tuning.sweep();
    const Dispersed pulse{sweep / tuning.sweep(), dice.between(width, samples - sweep - width), width,
                          90 + 20 * std::sqrt(width)};
    const double dm_min = pulse.dm - dice.between(0, range);
    INFO("seed " << seed << ": " << samples << " samples, sweep " << sweep << ", width " << width);
    CHECK(faults(search_pulses(with_pulses(noise, {pulse}, tuning), {.dm_min = dm_min, .dm_max = dm_min + range},
                               Format::cf32, tuning, strict),
                 {pulse}, tuning.sweep()) == no_faults);
}

TEST_CASE("a track is found at any drift and frequency, in any number of spectra") {
    const unsigned seed = GENERATE(range(0U, 60U));
    Dice dice(seed);
    const bool stored = seed % 2 == 0;
    const std::size_t bins = stored ? dice.count(200, 20000) : std::bit_floor(dice.count(256, 16384));
    const std::size_t rows = dice.count(4, std::min(1000.0, 1e6 / to_double(bins)));
    const double most = std::min(dice.scale(0.01, stored ? 30 : 6), to_double(bins) / to_double(rows) / 3);
    const double drift = dice.between(-most, most);
    const double moved = drift * to_double(rows);
    const double start =
        dice.between(0.02 * to_double(bins) - std::min(moved, 0.0), 0.98 * to_double(bins) - std::max(moved, 0.0));
    const double smear = stored ? std::max(1.0, std::abs(drift)) : 1;
    const double shape = stored ? dice.scale(1, 200) : 1;
    const double excess = (25 * std::sqrt(to_double(rows) * shape * smear) + 80) / to_double(rows) / shape;
    INFO("seed " << seed << ": " << rows << " spectra of " << bins << ", start " << start << ", drift " << drift);

    SearchSettings settings = strict;
    settings.searches = {"drift"};
    settings.own.edit<DriftSettings>().max_hz_per_s = most;
    const double start_hz = stored ? 1e9 + start : start - to_double(bins) / 2;
    const SearchResult result =
        stored ? search(*Scratch().open("a.fil", Spectra(rows, bins, shape, seed).line(start, drift, excess).fil()),
                        settings)
               : search_drift(MemoryRecording(Voltages(rows, bins, seed).tone(start_hz, excess, 0, 1e18, drift)), most,
                              strict);
    CHECK(mismatches(result, {{start_hz, drift}}, 1.5 * smear) == none_wrong);
}

TEST_CASE("a line or a spike is found at any frequency and time, at any FFT size") {
    const unsigned seed = GENERATE(range(0U, 60U));
    Dice dice(seed);
    const std::size_t size = std::bit_floor(dice.count(64, 262144));
    const std::size_t rows = dice.count(3, std::max(4.0, 1e6 / to_double(size)));
    const double bin = dice.between(-0.49, 0.49) * to_double(size);
    const double from = dice.between(0, to_double(rows - 1));
    INFO("seed " << seed << ": " << rows << " spectra of " << size << ", bin " << bin << ", from " << from);
    Voltages voltages(rows, size, seed);
    if (seed % 2 == 0)
        voltages.tone(bin, (25 * std::sqrt(to_double(rows)) + 150) / to_double(rows));
    else
        voltages.tone(bin, 900, from, from + 1);
    const SearchResult result = search_for(MemoryRecording(voltages), strict);
    REQUIRE(result.candidates.size() == 1);
    CHECK(result.candidates[0].frequency_hz == Approx(bin).margin(1).epsilon(0));
}

} // namespace
} // namespace ozma::test
