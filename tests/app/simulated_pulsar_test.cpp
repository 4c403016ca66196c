#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <random>

namespace ozma::test {
namespace {

TEST_CASE("a simulated pulsar has its period, acceleration and jerk at the middle of the recording") {
    constexpr double rate_hz = 1e5;
    constexpr double duration_s = 3;
    constexpr double light = 299792458;
    std::mt19937 random(GENERATE(1U, 2U, 3U));
    const auto draw = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
    const double period_s = draw(1e-3, 50e-3);
    const double first_s = draw(0, 1);
    const double accel = draw(-1e6, 1e6);
    const double jerk = draw(-1e6, 1e6);
    const Scratch folder;
    succeed(folder, fmt::format("simulate -o a.cf32 --sample-rate {} --duration {} --pulse 0:1e4:{}:10us:{}:{}:{}",
                                rate_hz, duration_s, first_s, period_s, accel, jerk));
    const std::string bytes = read_file(folder / "a.cf32");
    Samples samples(bytes.size() / sizeof(Samples::value_type));
    std::memcpy(static_cast<void*>(samples.data()), bytes.data(), bytes.size());

    const auto turns_at = [&](double time_s) {
        const double t = time_s - duration_s / 2;
        return (t - accel * t * t / (2 * light) - jerk * t * t * t / (6 * light)) / period_s;
    };
    double pulses = 0;
    double worst_samples = 0;
    for (std::size_t n = 0; n < samples.size(); ++n)
        if (power_of(samples[n]) > 5e3) {
            const double turns = turns_at(to_double(n) / rate_hz) - turns_at(first_s);
            worst_samples = std::max(worst_samples, std::abs(turns - pulses++) * period_s * rate_hz);
        }
    CHECK(worst_samples < 0.51);
    CHECK(pulses == std::ceil(turns_at(duration_s) - turns_at(first_s)));
}

TEST_CASE("a simulated pulsar without acceleration is as before, and none comes near the speed of light") {
    const Scratch folder;
    const std::string pulsar = " --samples 256K --pulse 30:5:1ms:20us:3.3ms";
    succeed(folder, "simulate -o a.cs8" + pulsar);
    succeed(folder, "simulate -o b.cs8" + pulsar + ":0:0");
    CHECK(read_file(folder / "a.cs8") == read_file(folder / "b.cs8"));
    check_refused(folder, "simulate -o c.cs8" + pulsar + ":-1e9", "speed of light");
}

} // namespace
} // namespace ozma::test
