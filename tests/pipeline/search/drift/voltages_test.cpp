// Frequencies are in bins, and times in spectra.
#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/tracks.hpp"

#include <numbers>

namespace ozma::test {
namespace {

constexpr double always = 1e18;
const ExecutionOptions verified_opencl{.device = {DeviceChoice::Kind::opencl}, .verify = true};

Voltages& add(Voltages& voltages, const std::vector<Line>& lines, double snr) {
    for (const Line& line : lines)
        voltages.tone(line.start_hz, snr, 0, always, line.drift_hz_per_s);
    return voltages;
}

bool has(const Candidate& candidate, Flag flag) {
    return std::ranges::count(candidate.flags, flag) == 1;
}

TEST_CASE("chirps of ideal S/N 16 are recovered at up to five bins within an FFT, in either sideband") {
    const Sideband sideband = GENERATE(Sideband::upper, Sideband::lower);
    const std::size_t spectra = GENERATE(27U, 64U);
    const double sign = sideband == Sideband::upper ? 1 : -1;
    std::mt19937 random(static_cast<unsigned>(spectra) + (sign > 0 ? 1 : 0));
    std::uniform_real_distribution<double> unit(-1, 1);
    std::size_t missed = 0;
    std::size_t extra = 0;
    double snr = 0;
    constexpr unsigned recordings = 4;
    constexpr std::size_t each = 12;
    for (unsigned seed = 0; seed < recordings; ++seed) {
        std::vector<Line> lines(each);
        std::ranges::generate(lines, [&] { return Line{1700 * unit(random), 5 * unit(random)}; });
        Voltages voltages(spectra, 4096, static_cast<unsigned>(random()));
        MemoryRecording recording(add(voltages, lines, 16 / std::sqrt(to_double(spectra))), Format::cs8);
        recording.info.center_frequency_hz = 1.42e9;
        recording.info.sidebands = {sideband};
        for (Line& line : lines)
            line = {1.42e9 + sign * line.start_hz, sign * line.drift_hz_per_s};
        const SearchResult result = search_drift(recording, 5);
        const Mismatches wrong = mismatches(result, lines);
        missed += wrong.missed.size();
        extra += wrong.extra.size();
        for (const Candidate& found : result.candidates)
            snr += *found.snr;
    }
    CHECK(to_double(missed) <= 0.05 * recordings * each);
    CHECK(extra == 0);
    CHECK(snr / to_double(recordings * each - missed) == Approx(16).epsilon(0.08));
}

TEST_CASE("noise gives no more drift candidates than allowed, and not far fewer") {
    const auto [spectra, size, max_drift] = GENERATE(table<std::size_t, std::size_t, double>(
        {{4, 65536, 3}, {64, 8192, 1}, {64, 16384, 0}, {300, 2048, 0.3}, {256, 4096, 0.01}}));
    const MemoryRecording noise(Voltages(spectra, size), Format::cs8);
    CHECK(search_drift(noise, max_drift).candidates.empty());
    const SearchResult result = search_drift(noise, max_drift, {.false_alarms = 100});
    CHECK(result.candidates.size() <= 100);
    CHECK(result.candidates.size() >= 25);
    CHECK(result.warnings.empty());
}

TEST_CASE("signals just above the threshold are found once, wherever they lie among the bins") {
    std::vector<Line> lines;
    for (int i = 0; i < 16; ++i)
        lines.push_back({-1600 + 200.0625 * i, i % 2 == 0 ? 0 : 0.01 * i});
    Voltages voltages(300, 4096);
    const SearchResult result = search_drift(MemoryRecording(add(voltages, lines, 12 / std::sqrt(300))), 0.2);
    CHECK(mismatches(result, lines) == none_wrong);
    CHECK(result.warnings.empty());
}

TEST_CASE("a shaped band, a step and broadband bursts give no drift candidates, and hide no signal") {
    Voltages voltages(64, 8192);
    voltages.tone(500.3, 3, 0, always, 0.7).filter([](double f) {
        return std::exp(-std::pow(f / 0.42, 12)) * (1 + 0.5 * std::sin(30 * f)) * (std::abs(f - 0.2) < 0.01 ? 5 : 1) +
               0.01;
    });
    voltages.scale(4, 10, 11).scale(0.3, 30.5, 40);
    CHECK(mismatches(search_drift(MemoryRecording(voltages), 3), {{500.3, 0.7}}) == none_wrong);
}

TEST_CASE("tracks that ride on a broad transmitter are found, with their S/N against it", "[slow]") {
    constexpr double size = 32768;
    const double height = GENERATE(0.6, 1.5);
    const auto hump = [=](double bin) { return 1 + height * std::exp2(-std::pow((bin - 5000) / 200, 2)); };
    const std::vector<Line> lines{{4700.3, -2.1}, {4960, 0.9}, {5130.6, 2.6}};
    Voltages voltages(128, 32768);
    const SearchResult flat = search_drift(MemoryRecording(add(voltages, lines, 16 / std::sqrt(128))), 3);
    voltages.filter([&](double f) { return std::sqrt(hump(f * size)); });
    SearchSettings settings;
    if (height > 1)
        settings.execution = verified_opencl;
    const SearchResult result = search_drift(MemoryRecording(voltages), 3, settings);
    REQUIRE(mismatches(result, lines) == none_wrong);
    for (const Line& line : lines)
        CHECK(*track_near(result, line.start_hz).snr == Approx(*track_near(flat, line.start_hz).snr).epsilon(0.15));
}

TEST_CASE("a strong signal is one candidate, refined to a twentieth of a bin") {
    const double snr = GENERATE(30.0, 1e4, 1e9);
    const Line line = GENERATE(Line{500, 0}, Line{-300.37, 0.413}, Line{100.5, -2.9});
    Voltages voltages(32, 4096);
    const SearchResult result = search_drift(MemoryRecording(add(voltages, {line}, snr)), 3);
    CHECK(mismatches(result, {line}, snr < 100 ? 0.1 : 0.05) == none_wrong);
    const Candidate& found = track_near(result, line.start_hz);
    CHECK(has(found, Flag::zero_drift) == (line.drift_hz_per_s == 0));
    CHECK_FALSE(has(found, Flag::rfi));
    CHECK(found.kurtosis.value() < 0.2);
    if (snr < 1e5)
        CHECK(found.power == Approx(snr + 1).epsilon(0.2));
}

TEST_CASE("weak signals survive beside strong ones, crossing tracks are kept, and no limit on drift merges them") {
    const std::vector<Line> strong{{-1000.3, 0.7}, {0, 0}};
    const std::vector<Line> middling{{500.3, 0.7}, {540, -0.6},    {1000.2, 0.7},
                                     {1005, 0.55}, {1500.3, -0.2}, {1503, -0.2}};
    const std::vector<Line> weak{{-980, 0.7}, {-1100.6, 0.1}, {-35, 0.9}};
    Voltages voltages(64, 8192);
    const MemoryRecording recording(add(add(add(voltages, strong, 1000), middling, 30), weak, 5));
    std::vector<Line> all = strong;
    all.insert(all.end(), middling.begin(), middling.end());
    all.insert(all.end(), weak.begin(), weak.end());
    const SearchResult result = search_drift(recording, GENERATE(1.0, 4.0, 15.0));
    CHECK(mismatches(result, all) == none_wrong);
    CHECK(track_near(result, 0).flags == std::vector{Flag::dc, Flag::zero_drift});
    CHECK(track_near(result, -35).flags.empty());
}

TEST_CASE("the skirts of many strong lines add up to no candidate, and a weak track through them is found") {
    std::vector<Line> lines{{-1020, 2.2}};
    Voltages voltages(64, 4096);
    add(voltages, lines, 4);
    for (int hz = -1500; hz < 500; hz += 100)
        add(voltages, {lines.emplace_back(Line{hz + 0.3 * std::sin(hz), 0})}, std::pow(10, 2 + std::sin(hz)));
    CHECK(mismatches(search_drift(MemoryRecording(voltages), 3), lines) == none_wrong);
}

TEST_CASE("a window leaves room for a signal that is a million times weaker than its neighbour") {
    const Window window = GENERATE(Window::hann, Window::blackman_harris);
    Voltages voltages(64, 4096);
    const std::vector<Line> lines{{500.3, 0.7}, {540, 0.7}, {560, -1.2}};
    add(add(voltages, {lines[0]}, 6e6), {lines[1], lines[2]}, 6);
    CHECK(mismatches(search_drift(MemoryRecording(voltages), 2, {.window = window}), lines) == none_wrong);
}

TEST_CASE("a signal that bends, comes and goes or leaves the band is one candidate") {
    Voltages voltages(64, 4096);
    SECTION("bends") {
        for (std::size_t n = 0; n < voltages.samples.size(); ++n) {
            const double t = to_double(n) / 4096;
            voltages.samples[n] +=
                std::polar(0.5, 2 * std::numbers::pi * (500 * t + 0.35 * t * t + 1e-3 * std::pow(t - 32, 3)));
        }
        CHECK(mismatches(search_drift(MemoryRecording(voltages), 2), {{500, 0.7}}, 4) == none_wrong);
    }
    SECTION("is on for an eighth of the time") {
        const SearchResult result = search_drift(MemoryRecording(voltages.tone(500, 1000, 20, 28, 0.7)), 2);
        CHECK(mismatches(result, {{500, 0.7}}, 2) == none_wrong);
        CHECK(has(track_near(result, 500), Flag::rfi));
        CHECK(track_near(result, 500).kurtosis.value() > 4);
    }
    SECTION("leaves") {
        const SearchResult result = search_drift(MemoryRecording(voltages.tone(2000, 30, 0, 31, 1.5)), 2);
        CHECK(mismatches(result, {{2000, 1.5}}) == none_wrong);
        CHECK(has(track_near(result, 2000), Flag::edge));
    }
}

TEST_CASE("a track runs on from one channel into the next, whichever way they lie") {
    const double step_hz = GENERATE(1024.0, -1024.0);
    // Too weak to be found in either channel alone at this threshold.
    std::vector<Voltages> channels{Voltages(64, 1024, 1), Voltages(64, 1024, 2)};
    channels[step_hz > 0 ? 0 : 1].tone(479.5, 4, 0, 32, 1);
    channels[step_hz > 0 ? 1 : 0].tone(479.5 - 1024, 4, 32, 64, 1);
    MemoryRecording recording(channels, 1);
    recording.info.center_frequency_hz = 1e6;
    recording.info.channel_step_hz = step_hz;
    const SearchResult result = search_drift(recording, 2, {.own = ByType::of(DriftSettings{.min_snr = 22})});
    CHECK(mismatches(result, {{1e6 - 512 + 479.5, 1}}) == none_wrong);
    CHECK(track_near(result, 1e6).channel == (step_hz > 0 ? 0 : 1));
    CHECK(has(track_near(result, 1e6), Flag::edge));
}

TEST_CASE("unequal and dead polarizations, and lost samples, cost a track only what they held") {
    const Line line{300.4, -0.8};
    std::vector<Voltages> pair{Voltages(64, 4096, 1), Voltages(64, 4096, 2)};
    for (Voltages& voltages : pair)
        add(voltages, {line}, 20);
    const auto snr = [&] {
        const SearchResult result = search_drift(MemoryRecording(pair, 2), 1);
        CHECK(mismatches(result, {line}) == none_wrong);
        CHECK(track_near(result, 0).power == Approx(21).epsilon(0.12));
        return *track_near(result, 0).snr;
    };
    const double both = snr();
    pair[1].scale(1e3);
    CHECK(snr() == Approx(both).epsilon(1e-3));
    pair[1].scale(0);
    CHECK(snr() == Approx(both / std::sqrt(2)).epsilon(0.06));
    pair[0].scale(0, 8, 40);
    CHECK(snr() == Approx(both / 2).epsilon(0.1));
}

TEST_CASE("selections and cuts leave out the tracks that they name") {
    const std::vector<Line> lines{{-900.2, 0}, {100.3, 0.5}, {800.7, -0.9}};
    Voltages voltages(64, 4096);
    const MemoryRecording recording(add(add(voltages, {lines[0], lines[1]}, 1000), {lines[2]}, 4));
    const auto wrong = [&](const SearchSettings& settings, const std::vector<Line>& expected) {
        return mismatches(search_drift(recording, 1, settings), expected);
    };
    CHECK(wrong({.own = ByType::of(DriftSettings{.min_hz_per_s = 0.1})}, {lines[1], lines[2]}) == none_wrong);
    CHECK(wrong({.own = ByType::of(DriftSettings{.min_snr = 100})}, {lines[0], lines[1]}) == none_wrong);
    CHECK(wrong({.selection = {.mask_hz = {{-903, -897}}}}, {lines[1], lines[2]}) == none_wrong);
    CHECK(wrong({.selection = {.mask_hz = {{95, 105}}}}, lines) == none_wrong); // only the start of one
    CHECK(wrong({.selection = {.mask_hz = {{105, 200}}}}, {lines[0], lines[2]}) == none_wrong);
    CHECK(wrong({.selection = {.frequency_hz = Interval{700, 810}}}, {lines[2]}) == none_wrong);
    CHECK(wrong({.selection = {.time_s = Interval{20, 64}}}, lines) == none_wrong);
    CHECK(wrong({.window = Window::hann}, lines) == none_wrong);
    const SearchResult few = search_drift(recording, 1, {.max_candidates = 2});
    CHECK(few.truncated);
    CHECK(mismatches(few, {lines[0], lines[1]}) == none_wrong);
}

TEST_CASE("any minimum drift drops steady lines, whatever drift noise gives their fits") {
    const Line moving{1500.4, 0.1};
    Voltages voltages(16, 4096);
    add(voltages, {moving}, 10);
    for (int hz = -1000; hz <= 1000; hz += 200)
        add(voltages, {{hz * 1.001, 0}}, 20);
    const MemoryRecording recording(voltages);
    CHECK(search_drift(recording, 1, {.own = ByType::of(DriftSettings{.min_hz_per_s = 0})}).candidates.size() == 12);
    CHECK(mismatches(search_drift(recording, 1, {.own = ByType::of(DriftSettings{.min_hz_per_s = 1e-5})}), {moving}) ==
          none_wrong);
}

TEST_CASE("a track holds across a break between captures") {
    Voltages voltages(64, 2048);
    MemoryRecording recording(voltages.tone(100, 4, 0, 32, 0.6).tone(100 + 0.6 * 50, 4, 32, 64, 0.6));
    recording.info.captures.push_back({32 * 2048, 82, 0});
    CHECK(mismatches(search_drift(recording, 1), {{100, 0.6}}) == none_wrong);
}

TEST_CASE("OpenCL finds the tracks that FFTW does", "[slow]") {
    // Real samples in two channels of two polarizations; with slow drift, a row is several spectra.
    const double max_drift = GENERATE(2.5, 0.05);
    std::vector<Voltages> streams;
    for (unsigned stream = 0; stream < 4; ++stream)
        streams.emplace_back(131, 1024, stream)
            .tone(stream < 2 ? 130.2 : 400.7, stream < 2 ? 3000 : 6, 0, always,
                  stream < 2 ? max_drift * 0.9 : -max_drift / 3);
    streams[3].scale(0);
    const MemoryRecording recording(streams, 2, false);
    const SearchResult expected = search_drift(recording, max_drift, {.window = Window::hamming});
    const SearchResult found =
        search_drift(recording, max_drift, {.window = Window::hamming, .execution = verified_opencl});
    CHECK(mismatches(expected, {{130.2, max_drift * 0.9}, {400.7, -max_drift / 3}}) == none_wrong);
    CHECK(found.device != "FFTW");
    REQUIRE(found.candidates.size() == expected.candidates.size());
    for (std::size_t i = 0; i < found.candidates.size(); ++i) {
        CHECK(found.candidates[i].frequency_hz == Approx(expected.candidates[i].frequency_hz).margin(0.02));
        CHECK(found.candidates[i].power == Approx(expected.candidates[i].power).epsilon(1e-4));
    }
}

} // namespace
} // namespace ozma::test
