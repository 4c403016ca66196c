#include "tests/support/catch.hpp"
#include "tests/support/signals.hpp"

#include <numbers>

namespace ozma::test {
namespace {

void check_calibrated(const Recording& noise, Window window = Window::none) {
    const std::size_t count = search_for(noise, {.window = window, .false_alarms = 100}).candidates.size();
    CHECK(count >= 50);
    CHECK(count <= 200);
    CHECK(listed(search_for(noise, {.window = window})).empty());
}

TEST_CASE("noise of any shape gives the false alarms that were asked for", "[slow]") {
    const std::vector<std::pair<std::string, std::function<double(double)>>> shapes{
        {"flat", [](double) { return 1; }},
        {"a slope of 20 dB", [](double f) { return std::pow(10, f) / 2; }},
        {"a filter's edges", [](double f) { return std::sqrt(1e-3 + 1 / (1 + std::pow(f / 0.4, 60))); }},
        {"steps of 20 dB", [](double f) { return std::abs(f - 0.03) < 0.3 ? 1 : 0.1; }},
        {"ripple", [](double f) { return 1 + 0.2 * std::cos(48 * std::numbers::pi * f); }}};
    unsigned seed = 0;
    for (const std::size_t spectra : {1U, 8U, 128U})
        for (const auto& [name, shape] : shapes) {
            const Voltages noise = Voltages(spectra, 32768, ++seed).filter(shape);
            INFO(name << ", " << spectra << " spectra");
            check_calibrated(MemoryRecording(noise, Format::cs8));
            check_calibrated(MemoryRecording(noise, Format::cs1));
        }
}

TEST_CASE("false alarms are calibrated over several tiles, and at other FFT sizes") {
    const std::size_t size = GENERATE(1024U, 1U << 18);
    check_calibrated(MemoryRecording(Voltages((1U << 23) / size + 3, size)));
}

TEST_CASE("white noise gives the false alarms that were asked for, at every FFT size", "[slow]") {
    const std::size_t size = std::size_t{1} << GENERATE(range(1, 21));
    const std::size_t spectra = std::max<std::size_t>((std::size_t{1} << GENERATE(16, 20)) / size, 2);
    const std::size_t count =
        search_for(MemoryRecording(Voltages(spectra, size)), {.false_alarms = 100}).candidates.size();
    CAPTURE(size, spectra);
    CHECK(count >= 25);
    CHECK(count <= 200);
}

TEST_CASE("a band that bends within few bins gives no lines", "[slow]") {
    const auto hump = [](double f) { return 1 / std::abs(1.0 - std::polar(0.5, 2 * std::numbers::pi * f)); };
    check_calibrated(MemoryRecording(Voltages(8192, 1024).filter(hump), Format::cs8));
    CHECK(listed(search_for(MemoryRecording(Voltages(32768, 256).filter(hump), Format::cs8))).empty());
}

TEST_CASE("false alarms are calibrated with a window") {
    check_calibrated(MemoryRecording(Voltages(32)), GENERATE(Window::hann, Window::hamming, Window::blackman_harris));
}

TEST_CASE("false alarms are calibrated over channels, with polarizations that differ") {
    std::vector<Voltages> streams;
    for (unsigned i = 0; i < 4; ++i)
        streams.emplace_back(64, 8192, i + 1);
    streams[1].scale(3).filter([](double f) { return 1 + f; });
    streams[2].scale(0);
    check_calibrated(MemoryRecording(streams, 2, GENERATE(true, false)));
}

TEST_CASE("changes of the noise over time are not candidates") {
    const std::size_t spectra = GENERATE(4U, 32U, 100U);
    const auto nothing_in = [](const Voltages& voltages) { return listed(search_for(MemoryRecording(voltages))); };
    CHECK(nothing_in(Voltages(spectra).scale(3, 1, 2)).empty());
    CHECK(nothing_in(Voltages(spectra).scale(30, 1.2, 1.3)).empty());
    CHECK(nothing_in(Voltages(spectra).scale(1.5, 2)).empty());
    CHECK(nothing_in(Voltages(spectra).scale(0, 1, 0.75 * static_cast<double>(spectra))).empty());
}

TEST_CASE("silence gives no candidate, and says why") {
    const SearchResult result = search_for(MemoryRecording(Voltages(40, 1024).scale(0)));
    CHECK(result.candidates.empty());
    CHECK(result.warnings ==
          std::vector<std::string>{"nothing could be searched: the samples are all zero, constant or lost"});
}

TEST_CASE("samples too large for single precision are refused") {
    CHECK_REFUSED(search_for(MemoryRecording(Voltages(4, 1024).scale(1e25))), "too large");
}

} // namespace
} // namespace ozma::test
