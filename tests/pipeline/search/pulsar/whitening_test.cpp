// A device's whitening of long series, against FFTW's.
#include "pipeline/core/number.hpp"
#include "pipeline/stages/fold/series_whitener.hpp"
#include "tests/support/beam.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"
#include "tests/support/program.hpp"
#include "tests/support/troubled.hpp"

#include <numbers>

namespace ozma::test {
namespace {

using dispersed::PaddedSeries;
using dispersed::SeriesWhitener;
using dispersed::WhitenedSeries;

double mean_power_of(std::span<const std::complex<float>> bins) {
    double sum = 0;
    for (const std::complex<float> bin : bins)
        sum += std::norm(bin);
    return sum / to_double(bins.size());
}

TEST_CASE("a device whitens long series as the host does") {
    const SeriesWhitener whitener(Backend::on(test_device()), Checks::all, PaddedSeries::samples_for(1'200'000));
    Draws draws(1);
    // These are 9, 8 and 15 times a power of two with their padding, and the last is too short for the device.
    for (const std::size_t bins : {1'100'000U, 500'000U, 950'000U, 1000U}) {
        CAPTURE(bins);
        const std::size_t padded = PaddedSeries::samples_for(bins);
        const std::size_t line = padded / 8 + draws.below(padded / 4);
        std::vector<float> series(bins);
        double red = 0;
        for (std::size_t i = 0; i < bins; ++i) {
            red = 0.99 * red + draws.normal() / 4;
            const double turns = to_double(i * line % padded) / to_double(padded);
            series[i] = static_cast<float>(3 * (draws.normal() + red + std::cos(2 * std::numbers::pi * turns)));
        }
        const WhitenedSeries found = whitener.whitened(PaddedSeries(series));
        const WhitenedSeries expected = SeriesWhitener().whitened(PaddedSeries(series));
        const std::span values = found.transform.values();
        REQUIRE(values.size() == padded / 2);
        CHECK(found.noise.is_coloured());
        CHECK(found.noise.white == Approx(expected.noise.white).epsilon(1e-4));
        std::vector<std::complex<float>> differences(values.size());
        std::ranges::transform(values, expected.transform.values(), differences.begin(), std::minus{});
        CHECK(mean_power_of(differences) < 1e-4);
        CHECK(std::ranges::max_element(values, {}, [](std::complex<float> bin) { return std::norm(bin); }) ==
              values.begin() + static_cast<std::ptrdiff_t>(line));
        if (bins > 1000) // the red noise was 600 times the white
            CHECK(mean_power_of(values.first(values.size() / 100)) == Approx(1).margin(0.1));
    }
}

TEST_CASE("a device whitens a series of zeros to zeros") {
    const std::vector<float> series(500'000);
    const SeriesWhitener whitener(Backend::on(test_device()), Checks::all, PaddedSeries::samples_for(series.size()));
    CHECK(mean_power_of(whitener.whitened(PaddedSeries(series)).transform.values()) == 0);
}

TEST_CASE("a device that skips any kernel of the pulsar search is caught, and the pulsar is found") {
    const std::string kernel =
        GENERATE("join_streams", "measure_windows", "apply_ramps", "correlate", "sum_harmonics", "collect_hits");
    const Scratch folder;
    folder.write("a.fil", SurveyBeam(500'000, 2, 1, 3).add({.period_s = 0.0123, .snr = 20}).fil());
    const Outcome outcome = succeed(folder,
                                    "search a.fil --search pulsar --dm-max 0 --max-period 0.05 --max-accel 0 "
                                    "--pictures 0 --device opencl -o out",
                                    "LD_PRELOAD='" OZMA_FAULTY_DRIVER "' OZMA_SKIPPED_KERNEL=" + kernel);
    INFO(kernel);
    CHECK_CONTAINS(outcome.err, "disagrees with FFTW");
    const std::vector<Row> rows = read_csv(folder / "out/candidates.csv");
    REQUIRE(rows.size() == 1);
    CHECK(number(rows[0], "period_s") == Approx(0.0123).epsilon(1e-4));
}

} // namespace
} // namespace ozma::test
