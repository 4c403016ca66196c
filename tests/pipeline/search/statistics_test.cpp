#include "pipeline/core/statistics.hpp"
#include "tests/support/catch.hpp"

#include <cmath>

#include <algorithm>
#include <random>

namespace ozma::test {
namespace {

TEST_CASE("one power against an estimated level follows the closed form") {
    for (const double level_shape : {1.0, 100.0, 1e6})
        for (const double ratio : {0.5, 20.0, 1e3, 1e12})
            CHECK(log_chance(ratio, {1, level_shape}) == Approx(-level_shape * std::log1p(ratio / level_shape)));
}

TEST_CASE("thresholds against a known level are the gamma distribution's") {
    // In standard deviations above the mean, for a chance of 1e-12.
    for (const auto& [shape, deviations] :
         {std::pair(1.0, 26.6), {2, 20.6}, {16, 11.5}, {128, 8.5}, {1632, 7.4}, {1e8, 7.03}})
        CHECK((threshold(std::log(1e-12), {shape, shape * 1e5}) - 1) * std::sqrt(shape) ==
              Approx(deviations).margin(0.06));
}

TEST_CASE("sigma is the Gaussian equivalent, and rises smoothly however strong the signal") {
    CHECK(sigma_of(std::log(2.8665e-7)) == Approx(5).epsilon(1e-4));
    CHECK(sigma_of(-5005.524) == Approx(100).epsilon(1e-5));
    for (const double shape : {1.0, 64.0, 1e6}) {
        double before = 0;
        for (int step = 0; step < 400; ++step) {
            const double sigma = sigma_of(log_chance(1 + std::pow(1.2, step) / std::sqrt(shape), {shape, 64 * shape}));
            REQUIRE(std::isfinite(sigma));
            REQUIRE(sigma > before);
            REQUIRE(sigma < 1.2 * before + 1.5);
            before = sigma;
        }
    }
}

TEST_CASE("a median is the middle of the sorted values, for any count, with ties and signs") {
    std::mt19937 random(1);
    for (std::size_t count = 1; count < 140; ++count) {
        std::vector<float> values(count);
        std::ranges::generate(values, [&] { return static_cast<float>(random() % 41) - 20; });
        std::vector<float> sorted = values;
        std::ranges::sort(sorted);
        CHECK(median(values) == (sorted[count / 2] + sorted[(count - 1) / 2]) / 2);
    }
}

TEST_CASE("the quick sigma of a gamma tail is close to the exact one, and its threshold inverts it") {
    const double shape = GENERATE(1.0, 2.0, 16.0, 512.0, 1e6);
    for (const double sigma : {3.0, 7.0, 20.0}) {
        const double ratio = gamma_threshold(shape, sigma);
        CHECK(gamma_sigma(shape, ratio) == Approx(sigma).margin(1e-4));
        CHECK(sigma_of(log_sum_chance(shape, shape * ratio)) == Approx(sigma).margin(0.03));
    }
}

TEST_CASE("the median of very many values is exact, whatever their order and however many are equal") {
    std::mt19937 random(1);
    for (unsigned turn = 0; turn < 8; ++turn) {
        std::vector<float> values(140000 + random() % 100000);
        for (std::size_t i = 0; i < values.size(); ++i)
            values[i] = std::array{std::normal_distribution<float>()(random), static_cast<float>(random() % 3),
                                   static_cast<float>(i), static_cast<float>(random() % 200)}
                            .at(turn % 4);
        std::vector<float> sorted = values;
        std::ranges::sort(sorted);
        CHECK(median(values) == sorted[sorted.size() / 2] / 2 + sorted[(sorted.size() - 1) / 2] / 2);
    }
}

TEST_CASE("a sum of any number of powers has a threshold, which tends to a Gaussian's") {
    constexpr double log_chance_of_5_sigma = -15.064998;
    for (const double terms : {0.99e8, 1.01e8, 1e11, 1e14}) {
        const double root = std::sqrt(terms);
        const double sum = sum_threshold(terms, log_chance_of_5_sigma);
        CHECK((sum - terms) / root == Approx(5 + 8 / root).margin(1e-5)); // the skew adds (5^2 - 1) / 3
        CHECK(log_sum_chance(terms, sum) == Approx(log_chance_of_5_sigma).margin(1e-5));
        CHECK((gamma_quantile(terms, 0.15865525) - 1) * root == Approx(-1).margin(1e-5));
        CHECK((clamped_gamma_mean(terms, 1 - 2 / root, 1 + 2 / root) - 1) * root == Approx(0).margin(0.1));
    }
}

} // namespace
} // namespace ozma::test
