// The searches over time, beside their definitions written out slowly.
#include "pipeline/core/number.hpp"
#include "pipeline/setiathome/finders.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/work_unit.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace ozma::test {
namespace {

using namespace multibeam;
using multibeam::Kind;
using Column = std::vector<double>;

// Eight bins of noise, each one segment long.
struct Noise {
    Noise(const WorkUnit& settings, std::size_t frames)
        : unit(settings.header), length{.bins = 8, .frames = frames, .frame_s = 1, .segments = {frames, 1, 1, 0}} {
        unit.max_signals = 100000;
        std::mt19937 random(static_cast<unsigned>(frames));
        std::generate_n(std::back_inserter(values), 8 * frames,
                        [&] { return std::exponential_distribution<float>(3)(random); });
    }

    [[nodiscard]] Powers powers() const { return {unit, length, values}; }

    // Over its mean.
    [[nodiscard]] Column column(std::size_t bin) const {
        Column p;
        for (std::size_t i = bin; i < values.size(); i += 8)
            p.push_back(values[i]);
        const double mean = std::reduce(p.begin(), p.end()) / to_double(p.size());
        std::ranges::for_each(p, [&](double& value) { value /= mean; });
        return p;
    }

    Unit unit;
    Length length;
    std::vector<float> values;
};

// Calls `take` with the terms, length, period and highest value of every fold.
template <typename Take>
void fold_slowly(const Column& column, Take take) {
    const std::size_t width = column.size();
    for (std::size_t ways = 3; ways <= 5; ++ways)
        for (std::size_t p = (ways - 1) * width / ways; p > (ways - 1) * width / (ways + 1); --p) {
            const double period = to_double(p) / to_double(ways - 1);
            Column fold(p / (ways - 1));
            for (std::size_t i = 0; i < fold.size(); ++i)
                for (std::size_t way = 0; way < ways; ++way)
                    fold[i] +=
                        column.at(i + static_cast<std::size_t>(std::lround(to_double(way * p) / to_double(ways - 1))));
            for (std::size_t halves = 1; halves == 1 || 16 * halves <= width; halves *= 2) {
                take(ways * halves, fold.size(), period / to_double(halves), std::ranges::max(fold));
                Column next(fold.size() / 2);
                for (std::size_t i = 0; i < next.size(); ++i)
                    next[i] = fold[i] + fold[i + fold.size() - next.size()];
                fold = next;
            }
        }
}

TEST_CASE("a fold's threshold is where the gamma distribution leaves the chance asked for") {
    const double x = fold_threshold(20, 50, 3);
    CHECK(50 * std::exp(-x) * (1 + x + x * x / 2) == Approx(std::exp(-20.0)));
}

TEST_CASE("folding gives each bin's fold of greatest excess, and the best of all") {
    constexpr double pulse_thresh = 3;
    Noise noise(WorkUnit(), GENERATE(16U, 29U, 64U, 231U, 1030U));
    noise.length.folds = Folds(noise.length.frames, pulse_thresh);
    const SignalSet found = find_pulses(noise.powers(), 0, 8);

    auto signal = found.reported.begin();
    double best = 0;
    for (std::size_t bin = 1; bin < 8; ++bin) {
        double most = 0;
        Signal expected;
        fold_slowly(noise.column(bin), [&](std::size_t terms, std::size_t points, double period, double top) {
            const double threshold = fold_threshold(pulse_thresh, points, terms);
            best = std::max(best, (top - to_double(terms)) / (threshold - to_double(terms)));
            if (const double excess = (top - threshold) / to_double(terms); excess > most + 1e-9) {
                most = excess;
                expected = {
                    .peak_power = top / to_double(terms) - 1, .period_s = period, .len_prof = to_double(points)};
            }
        });
        if (most == 0)
            continue;
        REQUIRE(signal != found.reported.end());
        CHECK(signal->bin == bin);
        CHECK(signal->peak_power == Approx(expected.peak_power));
        CHECK(signal->period_s == Approx(expected.period_s));
        CHECK(signal++->len_prof == expected.len_prof);
    }
    CHECK(signal == found.reported.end());
    CHECK(found.best_score(Kind::pulse) == Approx(best));
}

TEST_CASE("a triplet is any two hot points with a hot middle, and a cold point on either side of that") {
    const Noise noise(WorkUnit().set("triplet_thresh", "1.5"), 60);
    std::vector<std::array<double, 3>> expected;
    for (std::size_t bin = 1; bin < 8; ++bin) {
        const Column p = noise.column(bin);
        const auto any_cold = [&](int after, int before) {
            return after < before &&
                   std::any_of(p.begin() + after + 1, p.begin() + before, [](double x) { return x < 1.5; });
        };
        for (int a = 0; a < 60; ++a)
            for (int b = a + 1, c = (a + b) / 2; b < 60; ++b, c = (a + b) / 2)
                for (int middle = c; 2 * middle <= a + b + 1; ++middle)
                    if (std::min({p[a], p[middle], p[b]}) >= 1.5 && any_cold(a, c) && any_cold(c, b))
                        expected.push_back({to_double(bin), (b - a) / 2.0, (a + b + 1) / 2.0});
    }
    std::vector<std::array<double, 3>> found;
    for (const Signal& signal : find_triplets(noise.powers()).reported)
        found.push_back({to_double(signal.bin), signal.period_s, signal.time_s});
    CHECK(found.size() > 50);
    CHECK(found == expected);
}

TEST_CASE("a Gaussian's height and chi-squares are those of the beam at its centre") {
    WorkUnit settings;
    settings.set("gauss_peak_power_thresh", "0.1").set("gauss_null_chi_sq_thresh", "0").set("gauss_chi_sq_thresh", "9");
    const Noise noise(settings.set("pot_t_offset", "0"), 64);
    const std::vector<Signal> found = find_gaussians(noise.powers()).reported;
    REQUIRE(found.size() > 50);
    for (const Signal& signal : found) {
        const Column p = noise.column(signal.bin);
        const auto center = static_cast<int>(signal.time_s / 2);
        const auto beam = [&](int d) { return std::exp(-0.693 * d * d / signal.sigma / signal.sigma); };
        Column outside;
        for (int i = 0; i < 64; ++i)
            if (std::abs(i - center) > 6)
                outside.push_back(p[i]);
        const double mean = std::reduce(outside.begin(), outside.end()) / to_double(outside.size());
        double height = 0;
        for (int i = std::max(center - 3, 0); i <= std::min(center + 3, 63); ++i)
            height += (p[i] - mean) * beam(i - center) / (1 + 2 * (beam(1) + beam(2) + beam(3)));
        double chisqr = 0;
        double null_chisqr = 0;
        for (int i = 0; i < 64; ++i) {
            const double rise = height * beam(i - center) / mean;
            chisqr += std::pow(p[i] / mean - 1 - rise, 2) / (1 + 2 * std::sqrt(rise)) / 64;
            null_chisqr += std::pow(p[i] / mean - 1, 2) / (1 + 2 * std::sqrt(rise)) / 64;
        }
        CHECK(signal.mean_power == Approx(mean));
        CHECK(signal.peak_power == Approx(height));
        CHECK(signal.chisqr == Approx(chisqr));
        CHECK(signal.null_chisqr == Approx(null_chisqr));
        CHECK(Beam(noise.unit).score_bound(chisqr, null_chisqr) >= signal.score);
    }
}

} // namespace
} // namespace ozma::test
