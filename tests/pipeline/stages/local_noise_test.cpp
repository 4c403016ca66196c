#include "pipeline/core/number.hpp"
#include "pipeline/stages/noise/data_share.hpp"
#include "pipeline/stages/noise/local_noise.hpp"
#include "tests/support/catch.hpp"

#include <numeric>
#include <random>

namespace ozma::test {
namespace {

constexpr float not_measured = std::numeric_limits<float>::quiet_NaN();

// A line of noise on a known level.
struct NoisyLine {
    // With a gamma shape the values are powers. Without, they are Gaussian with a standard deviation of 1.
    template <typename Level>
    NoisyLine(std::size_t size, unsigned seed, double gamma_shape, Level level_at) : values(size), truth(size) {
        std::mt19937 random(seed);
        std::gamma_distribution<double> gamma(std::max(gamma_shape, 1.0), 1 / std::max(gamma_shape, 1.0));
        std::normal_distribution<double> normal;
        for (std::size_t i = 0; i < size; ++i) {
            truth[i] = static_cast<float>(level_at(to_double(i)));
            values[i] = static_cast<float>(gamma_shape > 0 ? truth[i] * gamma(random) : truth[i] + normal(random));
        }
    }

    // The measured level over the true one.
    [[nodiscard]] std::vector<float> level_ratios(const PowerRule& rule) const {
        std::vector<float> ratios(values.size());
        measure_level(values, rule, ratios);
        std::ranges::transform(ratios, truth, ratios.begin(), std::divides{});
        return ratios;
    }

    std::vector<float> values;
    std::vector<float> truth;
};

double mean_value(std::span<const float> values) {
    return std::reduce(values.begin(), values.end(), 0.0) / to_double(values.size());
}

std::ptrdiff_t count_beyond(std::span<const float> values, double middle, double distance) {
    return std::ranges::count_if(values, [&](float value) { return !(std::abs(value - middle) <= distance); });
}

TEST_CASE("the level of white powers has no bias, and scatters far less than they do") {
    const double shape = GENERATE(1, 2, 102, 1e5);
    const bool follows_edges = GENERATE(false, true);
    const std::vector<float> ratios =
        NoisyLine(1 << 17, 1, shape, [](double) {
            return 3e9;
        }).level_ratios({{.size = 64, .reach = 3, .smoothing = 16}, shape, follows_edges});
    CHECK(mean_value(ratios) == Approx(1).margin(0.015 / std::sqrt(shape)));
    CHECK(count_beyond(ratios, 1, 0.1 / std::sqrt(shape)) < std::ssize(ratios) / 40);
}

TEST_CASE("the level of powers follows slopes, scallops and edges, and passes over missing values") {
    const unsigned seed = GENERATE(range(0U, 8U));
    const double edge = 5000 + 23.0 * seed;
    NoisyLine line(16384, seed, 100, [&](double bin) {
        return std::exp(bin / 2000) * (1 - 0.5 * std::exp(-std::pow(std::remainder(bin, 4096) / 300, 2))) *
               (bin < edge ? 1 : std::pow(1.5, 1 + seed));
    });
    std::fill_n(&line.values[10000], 300, not_measured);
    std::vector<float> ratios = line.level_ratios({{.size = 64, .reach = 3, .smoothing = 16}, 100, true});
    std::fill_n(&ratios[10000], 300, 1);
    CHECK(count_beyond(ratios, 1, 0.1) < 40);
    CHECK(std::ranges::min(ratios) > 0.85);
}

TEST_CASE("a bright, broad signal does not lift the level of a narrow spectrum, wherever it lies") {
    const double middle = GENERATE(3, 30, 77, 128, 240);
    NoisyLine line(256, 1, 100, [](double bin) { return 1 + bin / 1000; });
    for (std::size_t i = 0; i < line.values.size(); ++i)
        line.values[i] += static_cast<float>(1e3 * std::exp(-std::pow((to_double(i) - middle) / 6, 2) / 2));
    const std::vector<float> ratios = line.level_ratios({{.size = 16, .reach = 5}, 100, true});
    CAPTURE(middle);
    CHECK(count_beyond(ratios, 1, 0.1) == 0);
}

TEST_CASE("a series is levelled through slopes and steps, and keeps its pulses") {
    const unsigned seed = GENERATE(range(0U, 6U));
    const double step_at = 20000 + 97.0 * seed;
    NoisyLine line(50000, seed, 0,
                   [&](double i) { return i / 500 * (seed % 2) / 10 + (i < step_at ? 0 : std::pow(3, seed)); });
    for (std::size_t i = 30000; i < 40000; ++i)
        line.values[i] += i % 250 < 25 ? 50.0F : 0.0F;
    const LocalNoise noise = measure_noise(line.values, {.size = 256, .smoothing = 8}, 1);
    std::ranges::transform(noise.level, line.truth, line.truth.begin(), std::minus{});
    CHECK(count_beyond(line.truth, 0, 0.3) < 40);
    CHECK(std::ranges::count(noise.scatter, 1.0F) > 45000);
    CHECK((line.values[35010] - noise.level[35010]) / noise.scatter[35010] == Approx(50).epsilon(0.12));
}

TEST_CASE("a series' weight is its inverse variance, and 0 where it is dead") {
    NoisyLine line(30000, 1, 0, [](double) { return 0; });
    for (float& value : std::span(line.values).first(10000))
        value *= 3;
    std::fill_n(&line.values[15000], 1000, 7);
    line.values[25000] = not_measured;
    const LocalNoise noise = measure_noise(line.values, {.size = 128, .smoothing = 16});
    CHECK(noise.weight(5000) == Approx(1.0 / 9).epsilon(0.15));
    CHECK(noise.weight(15500) == 0);
    CHECK(noise.weight(25000) == 0);
    CHECK(mean_value(std::span(noise.scatter).subspan(17000, 7000)) == Approx(1).epsilon(0.03));
    for (const std::size_t size : {0U, 1U, 3U, 200U})
        CHECK(measure_noise(std::vector(size, 1.0F), {}).scatter == std::vector(size, 0.0F));
}

TEST_CASE("a loud stretch loses weight, and a lasting change of gain does not") {
    const std::vector<float> weights = loudness_weights(std::vector<float>{1, 1.03F, 4, 1, 0, 1, 1, 2, 2, 2, 2}, 2);
    CHECK(weights[2] == Approx(1.0 / 16).epsilon(0.07));
    CHECK(weights[4] == 0);
    CHECK(std::ranges::count(weights, 1.0F) == 9);
}

TEST_CASE("a large share of lost data gets a warning") {
    DataShare share;
    share.add(95, 1);
    share.add(4, 0.25);
    share.add(1, 0);
    CHECK(share.searched() == Approx(0.96));
    CHECK_FALSE(share.warning("drift"));
    share += {.all = 100, .masked = 46};
    CHECK(share.warning("drift").value() ==
          "the drift search covered only 75% of the data: 0.5% dead, 23% masked and 1.5% down-weighted");
}

} // namespace
} // namespace ozma::test
