// Signals as they look on the sky, and the shapes of a band that are none.
#include "pipeline/core/number.hpp"
#include "pipeline/search/peaks/lines.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"

#include <numbers>
#include <random>

namespace ozma::test {
namespace {

using Shape = std::function<double(double)>; // of the frequency, from -0.5 to 0.5

struct Band {
    explicit Band(unsigned seed) : random(seed) {}

    double between(double low, double high) { return std::uniform_real_distribution(low, high)(random); }
    double octaves(double low, double high) { return low * std::pow(high / low, between(0, 1)); }

    std::vector<peaks::Line> lines_of(const Shape& shape) {
        std::gamma_distribution<double> noise(to_double(spectra));
        std::vector<float> means;
        for (std::size_t k = 0; k < bins; ++k)
            means.push_back(static_cast<float>(noise(random) / to_double(spectra) *
                                               shape((to_double(k) + 0.5) / to_double(bins) - 0.5)));
        const peaks::PeakRules rules{.bins = bins,
                                     .spike_log_chance = {},
                                     .line_log_chance = std::log(1e-3 / to_double(bins)),
                                     .wide_log_false_alarms = std::log(1e-3)};
        return find_lines(peaks::MeanSpectrum(rules, means, spectra));
    }

    std::mt19937 random;
    std::size_t bins = static_cast<std::size_t>(octaves(256, 40000));
    std::uint64_t spectra = static_cast<std::uint64_t>(octaves(8, 1e5));
};

TEST_CASE("a line of any width up to a tenth of the band is one line with that width, however faint its bins") {
    const unsigned seed = GENERATE(range(0U, 120U));
    Band band(seed);
    const double bins = to_double(band.bins);
    const double width = seed % 5 == 0 ? 0.1 : band.octaves(5 / bins, 0.1);
    const double middle = band.between(-0.2, 0.2);
    const double snr = seed % 3 == 0 ? 18 : band.octaves(18, 1e4);
    const double height = snr / std::sqrt(width * bins * to_double(band.spectra));
    const double slope = band.between(-1, 1);
    const std::vector<peaks::Line> lines = band.lines_of([&](double f) {
        const double widths = std::abs(f - middle) / width;
        const double profile = seed % 2 == 0 ? std::exp2(-4 * widths * widths) : (widths < 0.5 ? 1 : 0);
        return (1 + height * profile) * std::exp(slope * f) * (0.01 + 1 / (1 + std::pow(f / 0.48, 200)));
    });
    CAPTURE(seed, bins, band.spectra, width * bins, snr, height);
    REQUIRE(lines.size() == 1);
    CHECK(to_double(lines[0].bin) == Approx((middle + 0.5) * bins).margin(width * bins / 2 + 1));
    CHECK(to_double(lines[0].half_power.size()) == Approx(width * bins).epsilon(0.5).margin(1.5));
}

TEST_CASE("a receiver's edges, steps, humps, ripple and scallops are no lines") {
    const unsigned seed = GENERATE(range(0U, 180U));
    Band band(seed);
    const double place = band.between(-0.35, 0.35);
    const double size = band.between(0, 1);
    const double cycles = band.octaves(2, std::min(64.0, to_double(band.bins) / 64));
    const auto edges = [&](double f) { return 0.01 + 1 / (1 + std::pow(std::abs(f) / 0.42, 6 + 50 * size)); };
    const std::array<Shape, 6> shapes{
        edges,
        [&](double f) { return f > place ? std::pow(100, size - 0.5) : 1; },
        [&](double f) { return 1 / std::norm(1.0 - std::polar(size / 2, 2 * std::numbers::pi * (f - place))); },
        [&](double f) {
            return edges(f) * (1 + std::pow(100, size) / 500 * std::cos(2 * std::numbers::pi * cycles * (f - place)));
        },
        [&](double f) {
            return 1 - std::pow(2 * std::abs(std::remainder(f * std::round(cycles), 1)), 4 + 8 * size) / 2;
        },
        [&](double f) { return std::abs(f - place) < 0.01 + 0.1 * size ? 1 / cycles : 1; }};
    const std::vector<peaks::Line> lines = band.lines_of(shapes.at(seed % shapes.size()));
    CAPTURE(seed, seed % shapes.size(), band.bins, band.spectra, place, size, cycles);
    CHECK(lines.empty());
}

TEST_CASE("a faint tone a few bins from a step in the band has its own power, on either side") {
    const unsigned seed = GENERATE(range(0U, 120U));
    Band band(seed);
    const double bins = to_double(band.bins);
    const double depth = band.octaves(0.01, 0.8);
    const double edge = std::floor(band.between(0.3, 0.5) * bins);
    const double apart = std::floor(band.octaves(2, 64));
    const double place = seed % 2 == 0 ? edge + apart : edge - 1 - apart;
    const double height = 20 / std::sqrt(to_double(band.spectra)) + 80 / to_double(band.spectra);
    const std::vector<peaks::Line> lines = band.lines_of([&](double f) {
        const double bin = std::floor((f + 0.5) * bins);
        return (bin < edge ? 1 : depth) * (bin == place ? 1 + height : 1);
    });
    CAPTURE(seed, bins, band.spectra, depth, edge, place);
    REQUIRE(lines.size() == 1);
    CHECK(to_double(lines[0].bin) == place);
    CHECK(lines[0].power == Approx(1 + height).margin(4.5 * (1 + height) / std::sqrt(to_double(band.spectra))));
}

// Every octave of ripples has the same amplitude, or up to half that of the octave before.
Shape rough_band(Band& band) {
    std::vector<double> logs(band.bins);
    double amplitude = band.octaves(0.003, 0.1);
    const double fall = band.between(0.5, 1);
    std::normal_distribution<double> normal;
    for (std::size_t period = band.bins / 2; period > 0; period /= 2, amplitude *= fall) {
        std::vector<double> nodes(band.bins / period + 2);
        std::ranges::generate(nodes, [&] { return amplitude * normal(band.random); });
        for (std::size_t k = 0; k < band.bins; ++k)
            logs[k] += std::lerp(nodes[k / period], nodes[k / period + 1], to_double(k % period) / to_double(period));
    }
    return [logs](double f) { return std::exp(logs[static_cast<std::size_t>((f + 0.5) * to_double(logs.size()))]); };
}

Shape notched_band(Band& band) {
    std::vector<std::array<double, 3>> notches(static_cast<std::size_t>(band.octaves(2, 20)));
    for (auto& [middle, width, depth] : notches) {
        middle = band.between(-0.5, 0.5);
        width = band.octaves(1 / to_double(band.bins), 0.2 / to_double(std::max<std::size_t>(notches.size(), 4)));
        depth = 1 - band.octaves(0.01, 0.9);
    }
    return [notches, is_sheer = band.random() % 2 == 0](double f) {
        double gain = 1;
        for (const auto& [middle, width, depth] : notches) {
            const double distance = std::pow(2 * (f - middle) / width, 2);
            gain *= 1 - depth * (is_sheer ? (distance < 1 ? 1 : 0) : 1 / (1 + distance));
        }
        return gain;
    };
}

TEST_CASE("rough and notched bands give next to no lines, and keep a tone that stands above them") {
    const bool is_rough = GENERATE(true, false);
    constexpr unsigned trials = 150;
    std::size_t false_lines = 0;
    unsigned tones = 0;
    for (unsigned seed = 0; seed < trials; ++seed) {
        Band band(seed);
        const Shape gain = is_rough ? rough_band(band) : notched_band(band);
        const auto bin = static_cast<std::size_t>(band.between(0.1, 0.9) * to_double(band.bins));
        const double height = 20 / std::sqrt(to_double(band.spectra)) + (is_rough ? 3 : 0);
        const std::vector<peaks::Line> lines = band.lines_of([&](double f) {
            return gain(f) * (static_cast<std::size_t>((f + 0.5) * to_double(band.bins)) == bin ? 1 + height : 1);
        });
        const bool has_tone = std::ranges::count(lines, bin, &peaks::Line::bin) == 1;
        tones += has_tone ? 1 : 0;
        false_lines += lines.size() - (has_tone ? 1 : 0);
    }
    CAPTURE(is_rough);
    CHECK(false_lines <= 2);
    CHECK(tones >= (is_rough ? trials : trials * 9 / 10)); // a tone on the wall of a notch may be lost
}

TEST_CASE("a carrier on a wide line, and a wide line beside another, have rows of their own") {
    const auto band = [](double f, double middle, double width) {
        return std::abs(f * 8192 - middle) < width / 2 ? 1 : 0;
    };
    const SearchResult result = search_for(
        MemoryRecording(Voltages(128, 8192)
                            .filter([&](double f) { return 1 + 0.5 * band(f, 1000, 200) + 0.1 * band(f, 1500, 100); })
                            .tone(1030, 20)));
    CAPTURE(listed(result));
    REQUIRE(result.candidates.size() == 3);
    std::vector<Candidate> rows = result.candidates;
    std::ranges::sort(rows, {}, &Candidate::frequency_hz);
    CHECK(rows[0].frequency_hz == Approx(1000).margin(5));
    CHECK(*rows[0].bandwidth_hz == Approx(200).margin(10));
    CHECK(rows[0].power == Approx(2.25).epsilon(0.05));
    CHECK(rows[0].flags == std::vector{Flag::wide});
    CHECK(rows[1].frequency_hz == 1030);
    CHECK(rows[1].bandwidth_hz == 1);
    CHECK(rows[1].flags.empty());
    CHECK(*rows[2].bandwidth_hz == Approx(100).margin(15));
}

TEST_CASE("a burst of noise in part of the band is one spike with its bandwidth") {
    const double width = GENERATE(60, 200, 700);
    const double amplitude = GENERATE(6, 100);
    Voltages voltages(64, 8192);
    const Voltages burst =
        Voltages(64, 8192, 2).filter([&](double f) { return std::abs(f * 8192 + 2000) < width / 2 ? amplitude : 0; });
    for (std::size_t n = 20 * 8192; n < 23 * 8192; ++n)
        voltages.samples[n] += burst.samples[n];
    const SearchResult result = search_for(MemoryRecording(voltages));
    CAPTURE(width, amplitude, listed(result));
    REQUIRE(result.candidates.size() == 1);
    CHECK(result.candidates[0].kind == Kind::spike);
    CHECK(result.candidates[0].width_s == 3);
    CHECK(*result.candidates[0].bandwidth_hz == Approx(width).epsilon(0.35));
}

TEST_CASE("bursts on or beside a steady carrier are spikes, and the carrier is a line") {
    const unsigned seed = GENERATE(range(0U, 24U));
    Band dice(seed);
    const double carrier = dice.octaves(3, 3000);
    const double bin = dice.between(-100, 100);
    Voltages voltages = Voltages(600, 512, seed).tone(bin, carrier);
    for (int burst = 0; burst < 5; ++burst) {
        const double start = 100 * burst + dice.between(10, 80);
        const double offset = dice.between(-4, 4);
        voltages.tone(bin + offset, (std::abs(offset) < 2.5 ? 100 * carrier : 8 * carrier + 200) * dice.octaves(1, 10),
                      start, start + dice.between(1.5, 6));
    }
    const SearchResult result = search_for(MemoryRecording(voltages));
    CAPTURE(seed, carrier, bin, listed(result));
    CHECK(std::ranges::count(result.candidates, Kind::spike, &Candidate::kind) == 5);
    REQUIRE(std::ranges::count(result.candidates, Kind::line, &Candidate::kind) == 1);
    CHECK(std::ranges::find(result.candidates, Kind::line, &Candidate::kind)->frequency_hz == Approx(bin).margin(1));
}

TEST_CASE("brightness never loses a line or a spike, at any FFT size") {
    const unsigned seed = GENERATE(range(0U, 132U));
    Band dice(seed);
    const std::size_t size = std::size_t{8} << seed % 11;
    const auto spectra = static_cast<std::size_t>(dice.octaves(12, std::min(5000.0, 2e5 / to_double(size))));
    const double bin = dice.between(-0.43, 0.43) * to_double(size);
    const double snr = dice.octaves(400, 1e9);
    const double start = dice.between(0, to_double(spectra - 2));
    const Kind kind = seed % 3 == 0 ? Kind::line : Kind::spike;
    Voltages voltages(spectra, size, seed);
    const SearchResult result = search_for(
        MemoryRecording(kind == Kind::line ? voltages.tone(bin, snr) : voltages.tone(bin, snr, start, start + 1)),
        {.false_alarms = 1e-3});
    CAPTURE(seed, size, spectra, bin, snr, start, listed(result));
    REQUIRE(result.candidates.size() == 1);
    CHECK(result.candidates[0].kind == kind);
    CHECK(result.candidates[0].frequency_hz == Approx(bin).margin(1));
    CHECK(*result.candidates[0].bandwidth_hz <= 3);
}

} // namespace
} // namespace ozma::test
