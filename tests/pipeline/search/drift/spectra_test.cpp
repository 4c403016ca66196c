#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"

#include "tests/support/tracks.hpp"

namespace ozma::test {
namespace {

SearchResult search_fil(const std::string& bytes, double max_drift, double false_alarms = 0.01) {
    return search_drift(*Scratch().open("spectra.fil", bytes), max_drift, {.false_alarms = false_alarms});
}

TEST_CASE("a track in stored spectra loses only the square root of its smear") {
    const double step_hz = GENERATE(1.0, -1.0);
    const std::size_t rows = GENERATE(16U, 23U);
    const double rate = GENERATE(0.0, 0.4, -1.7, 5.0, -13.0, 24.0);
    const double smear = std::max(1.0, std::abs(rate));
    const double excess = 20 * std::sqrt(smear / (100.0 * to_double(rows)));
    const SearchResult result = search_fil(Spectra(rows, 16384, 100).line(8000.3, rate, excess).fil(step_hz), 26);
    CHECK(mismatches(result, {{1e9 + 8000.3 * step_hz, rate * step_hz}}, 0.5 + smear / 3) == none_wrong);
    CHECK(track_near(result, 0).snr.value() == Approx(19).margin(4.5));
}

TEST_CASE("strong, crossing and neighbouring tracks in stored spectra are one candidate each") {
    Spectra spectra(16, 16384, 100);
    spectra.line(2000.5, 0, 1e4).line(2030, 0.3, 0.6).line(5000, 20, 1e4).line(9000, 8, 50).line(9150, -9, 50);
    spectra.line(1900, 12, 3);
    CHECK(mismatches(search_fil(spectra.fil(), 26),
                     {{1e9 + 2000.5, 0},
                      {1e9 + 2030, 0.3},
                      {1e9 + 5000, 20},
                      {1e9 + 9000, 8},
                      {1e9 + 9150, -9},
                      {1e9 + 1900, 12}},
                     4) == none_wrong);
}

TEST_CASE("a track of any strength, slope and profile is one candidate") {
    const std::size_t rows = GENERATE(5U, 16U);
    std::mt19937 random(static_cast<unsigned>(rows));
    std::uniform_real_distribution<double> unit(0, 1);
    Spectra spectra(rows, 131072, 100);
    std::vector<Line> lines;
    for (int i = 0; i < 60; ++i) {
        const double start = 2000.0 * (i + 1) + unit(random);
        const double rate = (i % 2 == 0 ? 25 : -25) * std::pow(unit(random), 2);
        const double excess =
            std::pow(10, 1.4 + 3 * unit(random)) * std::sqrt(std::max(1.0, std::abs(rate)) / (100.0 * to_double(rows)));
        const double sigma = i % 3 == 0 ? 0.01 : i % 3;
        for (int bin = -10; bin <= 10; ++bin)
            spectra.line(start + bin, rate, excess * std::exp(-std::pow(bin / sigma, 2) / 2));
        lines.push_back({1e9 + start, rate});
    }
    CHECK(mismatches(search_fil(spectra.fil(), 26), lines, 7) == none_wrong);
}

TEST_CASE("a fast track that was made without smear keeps its S/N") {
    const double rate = GENERATE(1.9, -4.3, 11.1, -23.4);
    Spectra spectra(16, 16384, 100);
    const SearchResult result = search_fil(spectra.points(8000, rate, 0.35).fil(), 26); // S/N 14
    CHECK(mismatches(result, {{1e9 + 8000, rate}}, 1.5) == none_wrong);
    CHECK(track_near(result, 0).snr.value() > 11);
}

TEST_CASE("no limit on drift merges a comb of lines") {
    Spectra spectra(16, 16384, 100);
    std::vector<Line> lines;
    for (int tooth = 0; tooth < 60; ++tooth) {
        spectra.line(8000.2 + 6 * tooth, 0.33, 2.5);
        lines.push_back({1e9 + 8000.2 + 6 * tooth, 0.33});
    }
    CHECK(mismatches(search_fil(spectra.fil(), GENERATE(0.5, 26.0)), lines) == none_wrong);
}

TEST_CASE("a slow track is kept where it crosses a far stronger carrier") {
    Spectra spectra(16, 16384, 100);
    spectra.line(8000, 0, 25).line(7997.4, 0.33, 1.25);
    CHECK(mismatches(search_fil(spectra.fil(), 26), {{1e9 + 8000, 0}, {1e9 + 7997.4, 0.33}}) == none_wrong);
}

TEST_CASE("a line many bins wide is one candidate") {
    Spectra spectra(16, 16384, 100);
    for (int bin = -15; bin <= 15; ++bin)
        spectra.line(7000 + bin, 0.5, 20 * std::exp(-bin * bin / 50.0));
    const SearchResult result = search_fil(spectra.fil(), 4);
    CHECK(mismatches(result, {{1e9 + 7000, 0.5}}, 2) == none_wrong);
    CHECK(track_near(result, 0).flags == std::vector{Flag::wide});
}

TEST_CASE("noise in stored spectra gives no more tracks than allowed, and not far fewer") {
    const auto [rows, shape, max_drift] =
        GENERATE(table<std::size_t, double, double>({{16, 100, 26}, {50, 2, 3}, {16, 1e4, 1}}));
    Spectra spectra(rows, 65536, shape);
    CHECK(search_fil(spectra.fil(), max_drift).candidates.empty());
    const std::size_t allowed = search_fil(spectra.fil(), max_drift, 100).candidates.size();
    CHECK(allowed >= 25);
    CHECK(allowed <= 100);

    // Coarse channels whose edges fall off within a block of the noise's level.
    spectra.shaped([](double bin) { return 1 - 0.5 * std::exp(-std::abs(std::remainder(bin, 8192)) / 100); });
    CHECK(mismatches(search_fil(spectra.fil(), max_drift), {}) == none_wrong);
    spectra.shaped([](double bin) { return std::fmod(bin, 30000) < 15000 ? 1 : 2; });
    CHECK(mismatches(search_fil(spectra.fil(), max_drift), {}) == none_wrong);
}

TEST_CASE("a track crosses from one part of a wide file into the next") {
    constexpr std::size_t half = 600'000;
    const SearchResult result = search_fil(Spectra(4, 2 * half, 10).line(half - 6.0, 3, 30).fil(), 4);
    CHECK(result.axes.subbands() == 2);
    CHECK(mismatches(result, {{1e9 + half - 6, 3}}) == none_wrong);
}

TEST_CASE("too few spectra for a track are refused") {
    CHECK_REFUSED(search_fil(Spectra(2, 1024, 10).fil(), 1), "too few spectra for a drift search");
    CHECK_REFUSED(search_drift(MemoryRecording(Voltages(2, 1024)), 1),
                  "too short for a resolution of 1 Hz; give --resolution 2");
}

} // namespace
} // namespace ozma::test
