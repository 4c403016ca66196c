#include "pipeline/compute/dechirp.hpp"
#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/stream/window.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"

#include <numbers>

namespace ozma::test {
namespace {

TEST_CASE("chirped powers and their peaks are FFTW's in every kind of layout", "[slow]") {
    const auto [limits, cosine_order, layout] = GENERATE(table<fft::Limits, bool, std::string>(
        {{{16384, 32}, false, "2 x 1024"}, {{4096, 32, true}, true, "64 and 32 joined"}}));
    const Accuracy accuracy =
        measure_chirps(*test_device({.limits = limits}), {.size = 2048, .output = {.cosine_order = cosine_order}});
    CHECK(accuracy.layout == layout);
    CHECK(accuracy.error <= chirp_bound);
}

TEST_CASE("a chirp goes with a packed format and a window") {
    CHECK(measure_chirps(*test_device(), {64, fft::cs1, 1, make_window(Window::hann, 64)}).error <= chirp_bound);
}

TEST_CASE("dechirping holds a drifting tone still after half a million turns") {
    constexpr std::uint64_t first = (1U << 20) - 1000;
    constexpr long double start = 0.3125;
    const double drift = GENERATE(1.048e-6, -1.048e-6, 1e-15);
    std::vector<std::complex<float>> tone;
    for (long double n = first; tone.size() < 1000; ++n)
        tone.emplace_back(std::polar(1.0L, 2 * std::numbers::pi_v<long double> * (start + drift / 2 * n) * n));

    std::vector<float> parts(2 * tone.size());
    apply_chirp(fft::dechirp(drift, start), first, tone, parts);
    float worst = 0;
    for (std::size_t i = 0; i < tone.size(); ++i)
        worst = std::max(worst, std::hypot(parts[2 * i] - 1, parts[2 * i + 1]));
    CHECK(worst < 2e-6);
}

} // namespace
} // namespace ozma::test
