#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"

#include <numeric>

namespace ozma::test {
namespace {

std::string found_in(const Voltages& voltages, const SearchSettings& settings = {}) {
    return listed(search_for(MemoryRecording(voltages), settings));
}

TEST_CASE("a steady tone is one line, however strong and however long") {
    for (const std::size_t spectra : {1U, 2U, 3U, 8U, 65U})
        for (const double snr : {60.0, 1e4, 1e6, 1e9}) {
            CAPTURE(spectra, snr);
            CHECK(found_in(Voltages(spectra).tone(1000.3, snr)) == "line 1000");
        }
    CHECK(found_in(Voltages(8).scale(0).tone(-1024, 1)) == "line -1024");
}

TEST_CASE("a burst is one spike, however strong and however short") {
    for (const std::size_t spectra : {2U, 8U, 65U}) {
        CAPTURE(spectra);
        for (const double snr : {90.0, 1e4, 1e7})
            CHECK(found_in(Voltages(spectra).tone(-3000.3, snr, 1, 2)) == "spike -3000 at 1.5");
        const SearchResult brief = search_for(MemoryRecording(Voltages(spectra).tone(500, 1e6, 1.3, 1.35)));
        REQUIRE(brief.candidates.size() == 1);
        CHECK(brief.candidates[0].frequency_hz == Approx(500).margin(4));
    }
}

TEST_CASE("a burst over several spectra is one spike, also across tiles") {
    const SearchResult result = search_for(MemoryRecording(Voltages(128).tone(42, 1000, 62.4, 64.5))); // tiles of 64
    REQUIRE(listed(result) == "spike 42 at 63.5");
    CHECK(result.candidates[0].width_s == 3);
}

TEST_CASE("a burst is one spike wherever it falls between two spectra") {
    for (const std::size_t spectra : {16U, 64U})
        for (const double start : {5.05, 5.2, 5.3, 5.45, 5.7, 5.9})
            for (const double snr : {300.0, 1e5}) {
                const SearchResult result =
                    search_for(MemoryRecording(Voltages(spectra, 8192).tone(42.2, snr, start, start + 1)));
                CAPTURE(spectra, start, snr, listed(result));
                REQUIRE(result.candidates.size() == 1);
                CHECK(result.candidates[0].kind == Kind::spike);
                CHECK(result.candidates[0].time_s == Approx(start + 0.5).margin(0.5));
            }
}

TEST_CASE("bursts at one frequency are separate spikes") {
    CHECK(found_in(Voltages(40).tone(50, 100, 1, 2).tone(50, 100, 9, 10).tone(50, 100, 39, 40)) ==
          "spike 50 at 1.5, spike 50 at 9.5, spike 50 at 39.5");
}

TEST_CASE("a tone that is on for part of the time, or drifts, is one candidate") {
    CHECK(found_in(Voltages(200).tone(700.3, 1000, 58.3, 160)) == "line 700");
    for (const double drift : {0.05, 0.5, 5.0})
        CHECK(search_for(MemoryRecording(Voltages(64).tone(700, 3000, 0, 64, drift))).candidates.size() == 1);
}

TEST_CASE("a slow drift over several tiles is one candidate") {
    for (const double snr : {100.0, 1e4})
        CHECK(search_for(MemoryRecording(Voltages(128).tone(700, snr, 0, 128, 0.1))).candidates.size() == 1);
}

TEST_CASE("a burst across the ends of the band is one spike") {
    const Voltages voltages = Voltages(32).tone(16383.4, 500, 5, 6).tone(16383.6, 900, 6, 7);
    CHECK(found_in(voltages) == "spike -16384 at 6.5");
}

TEST_CASE("a strong burst hides neither a line nor a weaker burst in its bin") {
    const SearchResult both = search_for(MemoryRecording(Voltages(128).tone(50, 3).tone(50, 1e4, 7, 8)));
    REQUIRE(listed(both) == "line 50, spike 50 at 7.5");
    CHECK(std::ranges::find(both.candidates, Kind::line, &Candidate::kind)->power == Approx(4).epsilon(0.2));
    CHECK(found_in(Voltages(64).tone(50, 1e5, 7, 8).tone(50, 3000, 30, 31).tone(50, 90, 50, 51)) ==
          "spike 50 at 7.5, spike 50 at 30.5, spike 50 at 50.5");
}

TEST_CASE("an impulse does not hide a line") {
    Voltages voltages = Voltages(128).tone(50, 10);
    voltages.samples[500000] = GENERATE(1e3F, 1e4F);
    CHECK(found_in(voltages) == "line 50");
}

TEST_CASE("a weak line survives beside a strong one") {
    CHECK(found_in(Voltages(64).tone(1000, 1e5).tone(1004, 1.5)) == "line 1000, line 1004");
    CHECK(found_in(Voltages(1).tone(1000, 1e5).tone(1004, 50)) == "line 1000, line 1004");
    // Between two bins, the strong tone leaks a tenth of its power over the distance squared.
    CHECK(found_in(Voltages(64).tone(1000.4, 1e4).tone(1020, 15).tone(1150, 2)) == "line 1000, line 1020, line 1150");
    CHECK(found_in(Voltages(64).tone(1000.4, 1e4).tone(1060, 150, 3, 4)) == "line 1000, spike 1060 at 3.5");
}

TEST_CASE("a window uncovers a line under a strong tone's skirt") {
    const Voltages voltages = Voltages(32).tone(100.4, 1e7).tone(140, 5);
    CHECK(found_in(voltages) == "line 100");
    CHECK(found_in(voltages, {.window = Window::blackman_harris}) == "line 100, line 140");
}

TEST_CASE("a line far too weak for one spectrum is found in many, on a slope") {
    const Voltages voltages =
        Voltages(4096, 1024).tone(-400, 0.14).tone(400, 0.14).filter([](double f) { return 1 + f; });
    CHECK(listed(search_for(MemoryRecording(voltages, Format::cs8))) == "line -400, line 400");
}

TEST_CASE("a band of noise is one line, flagged wide") {
    const SearchResult result = search_for(
        MemoryRecording(Voltages(32).filter([](double f) { return std::abs(f * 32768 - 900) < 200 ? 5 : 1; })));
    REQUIRE(result.candidates.size() == 1);
    CHECK(result.candidates[0].frequency_hz == Approx(900).margin(200));
    CHECK(result.candidates[0].flags == std::vector{Flag::wide});
}

TEST_CASE("candidates have their power and flags, most significant first") {
    const SearchResult result =
        search_for(MemoryRecording(Voltages(64).tone(0, 30).tone(-16380, 8).tone(5000, 2000, 7, 8)));
    REQUIRE(result.candidates.size() == 3);
    CHECK(std::ranges::is_sorted(result.candidates, std::greater{}, &Candidate::sigma));
    const auto at = [&](double hz) { return *std::ranges::find(result.candidates, hz, &Candidate::frequency_hz); };
    REQUIRE(listed(result) == "line -16380, line 0, spike 5000 at 7.5");
    CHECK(at(0).power == Approx(31).epsilon(0.1));
    CHECK(at(5000).power == Approx(2001).epsilon(0.1));
    CHECK(at(0).flags == std::vector{Flag::dc});
    CHECK(at(-16380).flags == std::vector{Flag::edge});
    CHECK(at(5000).flags.empty());
}

TEST_CASE("signals are found in the right channel, in either polarization or spread over both") {
    std::vector<Voltages> streams;
    for (unsigned i = 0; i < 4; ++i)
        streams.emplace_back(256, 4096, i + 1);
    streams[1].tone(100, 4);
    streams[2].tone(300, 36, 200, 201);
    streams[3].tone(300, 36, 200, 201).scale(10);
    CHECK(listed(search_for(MemoryRecording(streams, 2))) == "line 100, spike 300 at 200.5 in 1");
}

TEST_CASE("real samples give half as many bins, around the centre frequency") {
    MemoryRecording recording({Voltages(16, 4096).tone(1500, 40)}, 1, false);
    CHECK(listed(search_for(recording)) == "line 1500");
    recording.info.center_frequency_hz = 10000;
    const SearchResult result = search_for(recording);
    CHECK(listed(result) == "line 10476");
    CHECK(result.mean_spectrum.size() == 2048);
}

TEST_CASE("a spike is found after the noise has fallen, though the earlier tile's limits would hide it") {
    CHECK(found_in(Voltages(192).scale(10, 0, 128).tone(77, 60, 150, 151), {.execution = {.threads = 1}}) ==
          "spike 77 at 150.5");
}

TEST_CASE("when there are too many candidates, the strongest are kept and the result says so") {
    Voltages voltages(40, 4096);
    for (int i = 1; i <= 12; ++i)
        voltages.tone(100 * i, 100 * std::pow(1.6, i * 5 % 12), i, i + 1);
    CHECK_FALSE(search_for(MemoryRecording(voltages), {.max_candidates = 12}).truncated);
    const SearchResult result = search_for(MemoryRecording(voltages), {.max_candidates = 3});
    CHECK(listed(result) == "spike 200 at 2.5, spike 700 at 7.5, spike 900 at 9.5");
    CHECK(result.truncated);
    CHECK_CONTAINS(result.warnings.at(0), "only the strongest");
}

TEST_CASE("the mean spectrum and the waterfall show power per sample where it is") {
    const SearchResult result = search_for(MemoryRecording(Voltages(64, 4096).scale(2).tone(1024, 4000, 48, 64)));
    const std::vector<float>& mean = result.mean_spectrum;
    CHECK(std::reduce(mean.begin(), mean.begin() + 2048) / 2048 == Approx(4).epsilon(0.02));
    CHECK(mean[2048 + 1024] == Approx(1004).epsilon(0.05));

    const std::vector<float> picture = result.waterfall.means(0);
    REQUIRE(result.waterfall.rows() == 64);
    REQUIRE(result.waterfall.columns() == 1024);
    CHECK(picture[47 * 1024 + 768] < 20);
    CHECK(picture[48 * 1024 + 768] == Approx(1004).epsilon(0.2));
}

TEST_CASE("candidates do not depend on threads or memory, and only by rounding on the device", "[slow]") {
    const MemoryRecording recording(Voltages(300).tone(1000.3, 500).tone(-7000, 90, 290, 291).scale(1.3, 100));
    const SearchResult one = search_for(recording, {.false_alarms = 30, .execution = {.threads = 1}});
    REQUIRE(one.candidates.size() > 10);
    CHECK(search_for(recording, {.false_alarms = 30, .execution = {.threads = 4}}).candidates == one.candidates);
    CHECK(search_for(recording, {.false_alarms = 30, .execution = {.threads = 4, .memory_bytes = 170'000'000}})
              .candidates == one.candidates);

    const SearchResult opencl =
        search_for(recording, {.false_alarms = 30, .execution = {{DeviceChoice::Kind::opencl}}});
    CHECK(opencl.device != "FFTW");
    REQUIRE(listed(opencl) == listed(one));
    for (std::size_t i = 0; i < one.candidates.size(); ++i)
        CHECK(opencl.candidates[i].power == Approx(one.candidates[i].power).epsilon(1e-4));
}

TEST_CASE("the smallest FFT sizes work on bits") {
    for (const std::size_t size : {2U, 4U, 8U, 16U}) {
        const SearchResult result =
            search_for(MemoryRecording(Voltages(5002, size), Format::cs1), {.execution = {.verify = true}});
        CHECK(result.valid_spectra[0] == 5002);
        CHECK(std::reduce(result.mean_spectrum.begin(), result.mean_spectrum.end()) == Approx(2 * size));
    }
}

} // namespace
} // namespace ozma::test
