#include "pipeline/search/peaks/spike_limits.hpp"
#include "tests/support/catch.hpp"

#include <random>

namespace ozma::test {
namespace {

TEST_CASE("spikes are judged from an excerpt exactly as from the whole spectrum, or else not at all") {
    constexpr std::size_t spectra = 256;
    std::size_t judged = 0;
    std::size_t refused = 0;
    for (unsigned seed = 0; seed < 300; ++seed) {
        std::mt19937 random(seed);
        const auto uniform = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
        const peaks::PeakRules rules{
            .bins = 6000 + random() % 20000, .complex = seed % 2 == 0, .spike_log_chance = -20};
        std::vector<float> powers(rules.bins);
        std::vector<float> sums(rules.bins);
        std::ranges::generate(powers, [&] { return std::exponential_distribution<float>()(random); });
        std::ranges::generate(sums, [&] { return std::normal_distribution<float>(spectra, 16)(random); });
        // Tones with their skirts, and bands of noise.
        for (unsigned signal = 0; signal <= seed % 3; ++signal) {
            const double place = seed % 5 == 0 ? uniform(0, 50) : uniform(0, to_double(rules.bins));
            const bool is_band = random() % 3 == 0;
            const double width = std::pow(10, uniform(0.5, 3.3));
            const double height = std::pow(10, is_band ? uniform(0.5, 2) : uniform(1.5, 7));
            for (std::size_t k = 0; k < rules.bins; ++k) {
                const double distance = std::abs(to_double(k) - place);
                powers[k] *= static_cast<float>(is_band && distance < width ? height : 1);
                powers[k] += static_cast<float>(is_band ? 0 : height / (1 + 10 * distance * distance));
            }
        }
        std::ranges::transform(sums, powers, sums.begin(), std::plus{});

        peaks::SpikeLimits for_whole(rules, sums, spectra, spectra);
        peaks::SpikeLimits for_excerpt(rules, sums, spectra, spectra);
        const HeldShape shape{1, 1, rules.bins, 1};
        std::vector<std::uint32_t> crossed(shape.chunk_words());
        for (std::size_t k = 0; k < rules.bins; ++k)
            if (powers[k] * for_whole.weights()[k] > for_whole.limit())
                crossed[k / shape.chunk_bins() / 32] |= 1U << k / shape.chunk_bins() % 32;
        const std::vector<Excerpt> excerpts = excerpts_around(shape, crossed, peaks::SpikeLimits::excerpt_reach);
        if (excerpts.empty())
            continue;
        std::vector<float> known(rules.bins, 1e9);
        for (const auto [first, end] : excerpts[0].bins)
            std::copy(&powers[first], powers.data() + end, &known[first]);

        peaks::Excess expected_excess;
        peaks::Excess excess;
        const auto expected =
            for_whole.find_crossings({powers, std::array{IndexRange{0, rules.bins}}, {}}, expected_excess);
        const auto found = for_excerpt.find_crossings({known, excerpts[0].bins, {}}, excess);
        CAPTURE(seed);
        REQUIRE(expected.has_value());
        ++(found ? judged : refused);
        if (!found) {
            CHECK(excess.power.empty());
            continue;
        }
        const auto fields = [](const peaks::SpikeCrossing& own) {
            return std::tuple(own.bin, own.first_bin, own.end_bin, own.width, own.power, own.added_power);
        };
        CHECK(std::ranges::equal(*found, *expected, {}, fields, fields));
        CHECK((excess.power == expected_excess.power));
        CHECK((excess.spectra == expected_excess.spectra));
    }
    CHECK(judged > 100);
    CHECK(refused > 100);
}

} // namespace
} // namespace ozma::test
