// The FFA on a device against the host's.
#include "pipeline/stages/fold/fold_peaks.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

namespace ozma::test {
namespace {

using dispersed::FoldPeak;

// Noise with a pulse, and what to look for in it.
struct FoldCase {
    FoldCase(unsigned seed, std::size_t first_period, std::size_t periods, std::size_t bins) {
        std::mt19937 random(seed);
        std::normal_distribution<float> normal;
        std::vector<float> series(bins);
        for (std::size_t bin = 0; bin < bins; ++bin)
            series[bin] = normal(random) + (bin % first_period == 1 ? 1.0F : 0.0F);
        sums = dispersed::integer_sums(series);
        for (std::uint32_t width = 1; 10 * std::size_t{width} <= 3 * (first_period + periods); width += 1 + width / 2)
            boxcars.push_back({width, std::bit_floor(std::max(width / 3, 1U))});
        for (std::size_t period = first_period; period < first_period + periods; ++period) {
            const std::size_t turns = bins / period;
            dispersed::PeriodSearch& search = searches.emplace_back(dispersed::PeriodSearch{period, {0, turns}});
            if (random() % 3 == 0)
                search.shifts = {random() % (turns / 2 + 1), turns - random() % (turns / 4 + 1)};
            const double sigmas = random() % 2 == 0 ? 0 : 2.5; // nearly every boxcar, or few
            for (const dispersed::FoldBoxcar& boxcar : boxcars)
                if (10 * std::size_t{boxcar.width} <= 3 * period)
                    search.least_sums.push_back(static_cast<std::int32_t>(
                        sigmas * sums.scale * std::sqrt(static_cast<double>(turns * boxcar.width))));
        }
    }

    [[nodiscard]] std::vector<std::vector<FoldPeak>> peaks_on(const Backend& backend) const {
        dispersed::FoldPeakFinder finder(backend, Checks::sampled, sums.values.size() - 1, searches.back().period);
        std::vector<std::vector<FoldPeak>> all;
        finder.find(sums.values, boxcars, searches, [&](std::size_t period, std::span<const FoldPeak> peaks) {
            CHECK(period == searches.at(all.size()).period);
            all.emplace_back(peaks.begin(), peaks.end());
        });
        return all;
    }

    dispersed::IntegerSums sums;
    std::vector<dispersed::FoldBoxcar> boxcars;
    std::vector<dispersed::PeriodSearch> searches;
};

void check_same_peaks(const FoldCase& folds, const std::shared_ptr<fft::Device>& device) {
    const std::vector<std::vector<FoldPeak>> expected = folds.peaks_on({});
    REQUIRE(expected.size() == folds.searches.size());
    CHECK(std::ranges::any_of(expected, [](const std::vector<FoldPeak>& peaks) { return !peaks.empty(); }));
    CHECK((folds.peaks_on(Backend::on(device)) == expected));
}

TEST_CASE("a device's fast folds have just the host's peaks, at any period and number of turns") {
    const std::array devices{test_device(), test_device({.limits = {{32768, 64}}})};
    std::mt19937 random(7);
    const auto by_ratio = [&](double low, double high) {
        return static_cast<std::size_t>(low * std::pow(high / low, std::uniform_real_distribution()(random)));
    };
    for (unsigned seed = 0; seed < 40; ++seed) {
        const std::size_t period = seed < 2 ? 4 + 16372 * std::size_t{seed} : by_ratio(4, 16376);
        const std::size_t periods = 2 + random() % 7;
        const std::size_t bins = by_ratio(3 * static_cast<double>(period + periods), 300000);
        INFO("seed " << seed << ": " << periods << " periods from " << period << ", in " << bins << " bins");
        check_same_peaks(FoldCase(seed, period, periods, bins), devices.at(seed / 2 % 2));
    }
}

TEST_CASE("a device joins every number of turns as the host does") {
    const auto device = test_device();
    for (unsigned turns = 2; turns <= 70; ++turns) {
        INFO(turns << " turns");
        FoldCase folds(turns, 11, 1, 11 * std::size_t{turns} + 3);
        std::ranges::fill(folds.searches[0].least_sums, std::numeric_limits<std::int32_t>::min());
        check_same_peaks(folds, device);
    }
}

TEST_CASE("the fast folding kernels", "[.][oclgrind]") {
    const auto device = test_device();
    REQUIRE(device->name().starts_with("Oclgrind"));
    check_same_peaks(FoldCase(1, 6, 3, 450), device);
    check_same_peaks(FoldCase(2, 37, 2, 200), device);
}

} // namespace
} // namespace ozma::test
