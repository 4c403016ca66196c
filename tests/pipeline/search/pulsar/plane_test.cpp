// The planes of the acceleration search, against the definition of their powers.
#include "pipeline/core/number.hpp"
#include "pipeline/stages/fourier/crossings.hpp"
#include "pipeline/stages/fourier/series_spectrum.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"
#include "tests/support/troubled.hpp"

#include <numbers>

namespace ozma::test {
namespace {

using dispersed::AccelGrid;
using dispersed::Spin;

// One dedispersed series, with a second for each sample.
dispersed::DmPlan series_plan(std::size_t samples, PulseSettings settings) {
    dispersed::Band band;
    band.channels = {{.first_hz = 1.4e9}};
    band.stored = true;
    band.samples = samples;
    settings.channel_dm = 0;
    settings.min_period_s = 2;
    settings.max_period_s = 100;
    settings.single_pulses = false;
    settings.pulsars = true;
    return {band, settings, 0.01};
}

double turned_angle(const Spin& spin, std::size_t sample, std::size_t samples) {
    return 2 * std::numbers::pi * spin.turns_at((to_double(sample) + 0.5) / to_double(samples) - 0.5);
}

TEST_CASE("a plane has the power of each exact chirp, and sums harmonics along their ray") {
    const unsigned seed = GENERATE(range(0U, 6U));
    Draws draws(seed);
    const std::size_t samples = 500000 + draws.below(200000);
    const double length = to_double(samples);
    // The largest z and w reach from those of short blocks to beyond the templates.
    const double drift = std::array{0.0, 40.0, 300.0, 800.0, 1500.0, 60.0}.at(seed) / (length / 2);
    const double bend = seed == 5 ? 150 / (length / 2) : 0;
    const std::size_t harmonics = std::array<std::size_t, 6>{16, 32, 8, 4, 16, 16}.at(seed);
    const dispersed::DmPlan plan = series_plan(samples, {.snr_loss = seed == 1 ? 0.03 : 0.1,
                                                         .max_accel_m_s2 = drift * light_m_s / length,
                                                         .max_jerk_m_s3 = bend * light_m_s / length / length,
                                                         .harmonics = harmonics});
    const dispersed::FourierTrials trials(plan);
    const AccelGrid& grid = trials.finest();
    const std::size_t index = draws.below(grid.wedges.size());
    const dispersed::Wedge& wedge = grid.wedges[index];
    const std::size_t trial = draws.below(wedge.drifts.size());
    const Spin ray{1, -wedge.drifts[trial], -wedge.bend};
    const double top = grid.r_of(to_double(wedge.columns));
    const Spin source = ray.times(std::max(draws.between(0.7, 0.95) * top / to_double(harmonics), length / 99));
    const Spin line = ray.times(draws.between(0.2, 0.6) * top);

    // Each of the source's harmonics has the power 14, and the line 400.
    std::vector<float> series(samples);
    for (std::size_t i = 0; i < samples; ++i) {
        double value = 20 * std::cos(turned_angle(line, i, samples));
        for (std::size_t k = 1; k <= harmonics; ++k)
            value += std::sqrt(14.0) * std::cos(turned_angle(source.times(to_double(k)), i, samples));
        series[i] = static_cast<float>(draws.normal() + 2 * value / std::sqrt(length));
    }
    const dispersed::SeriesSpectrum spectrum(
        plan, 0, [&](std::span<float> values) { std::ranges::copy(series, values.begin()); });
    const std::shared_ptr<fft::Device> device = test_device();
    dispersed::PlaneChecks checks{Checker(Checks::all)};
    const auto plane = with_checks(make_device_plane(*device, grid, trials.limits()), grid, trials.limits(), checks);
    plane->load(spectrum.transform.values());
    const std::vector<dispersed::PlaneHit> hits = plane->search(index);
    const std::vector<dispersed::PlaneColumn> powers = plane->powers();

    // The templates are rounded and cut short, which changes a little of the noise that they see.
    constexpr int probes = 20;
    double squared_error = 0;
    for (int probe = 0; probe < probes; ++probe) {
        const std::size_t column = grid.fundamentals.first + draws.below(wedge.columns - grid.fundamentals.first);
        std::complex<double> sum;
        for (std::size_t i = 0; i < samples; ++i)
            sum +=
                std::polar(1.0, -turned_angle(ray.times(grid.r_of(to_double(column))), i, samples)) * double{series[i]};
        const double exact = std::norm(sum) / length;
        if (exact < trials.limits().single / 2)
            squared_error +=
                std::pow(std::sqrt(powers[column].at(trial) / trials.limits().scale()) - std::sqrt(exact), 2);
    }
    CHECK(std::sqrt(squared_error / probes) < 0.2);

    std::vector<dispersed::FourierCrossing> crossings;
    for (const dispersed::PlaneHit& hit : hits)
        crossings.push_back(trials.crossing_of(hit, grid, 0, index));
    keep_best(crossings);
    const auto best_of = [&](std::size_t count) {
        const auto best = std::ranges::find(crossings, count, [](const auto& one) { return one.powers.size(); });
        REQUIRE(best != crossings.end());
        return *best;
    };
    CHECK(best_of(1).spin.r == Approx(line.r).margin(0.5));
    CHECK(best_of(1).powers[0] > 240);
    CHECK(best_of(harmonics).spin.r == Approx(source.r).margin(1.5 / to_double(harmonics)));
    CHECK(best_of(harmonics).spin.z == Approx(source.z).margin(9 / to_double(harmonics)));
}

TEST_CASE("a device's plane of a few blocks is the host's", "[oclgrind]") {
    constexpr std::size_t samples = 2000;
    const dispersed::DmPlan plan = series_plan(samples, {.max_accel_m_s2 = 1000});
    const dispersed::FourierTrials trials(plan);
    Draws draws(1);
    const dispersed::SeriesSpectrum spectrum(plan, 0, [&](std::span<float> series) {
        for (std::size_t i = 0; i < samples; ++i)
            series[i] = static_cast<float>(draws.normal() + (i % 20 == 0 ? 2 : 0) + std::sin(to_double(i)) / 2);
    });
    const std::shared_ptr<fft::Device> device = test_device();
    dispersed::PlaneChecks checks{Checker(Checks::all)};
    const auto plane = with_checks(make_device_plane(*device, trials.finest(), trials.limits()), trials.finest(),
                                   trials.limits(), checks);
    plane->load(spectrum.transform.values());
    const std::vector<dispersed::PlaneHit> hits = plane->search(0);
    REQUIRE(hits.size() >= 2);
    CHECK(trials.crossing_of(hits.front(), trials.finest(), 0, 0).powers.size() == 1);
    CHECK(trials.crossing_of(hits.back(), trials.finest(), 0, 0).powers.size() >= 8);
}

} // namespace
} // namespace ozma::test
