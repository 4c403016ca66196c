#include "pipeline/search/peaks/band_parts.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/troubled.hpp"

#include <numeric>

namespace ozma::test {
namespace {

TEST_CASE("the middle means of spectra are those that sorting gives, with any number of parts and of dead ones") {
    const unsigned seed = GENERATE(range(0U, 60U));
    Draws draws(seed);
    const peaks::BandParts parts(seed % 2 == 0 ? 4096 : 1 + draws.below(128));
    const double dead_share = seed % 3 == 0 ? 0 : draws.between(0, 1.1);
    std::vector<float> amplitudes((1 + draws.below(20)) * parts.count());
    for (float& amplitude : amplitudes)
        amplitude = draws.between(0, 1) < dead_share ? 0 : static_cast<float>(draws.by_ratio(0.1, 10));

    const std::vector<float> means = parts.middle_means(amplitudes);
    REQUIRE(means.size() * parts.count() == amplitudes.size());
    for (std::size_t spectrum = 0; spectrum < means.size(); ++spectrum) {
        const std::span<const float> own = std::span(amplitudes).subspan(spectrum * parts.count(), parts.count());
        std::vector<float> live(own.begin(), own.end());
        std::erase(live, 0.0F);
        std::ranges::sort(live);
        const std::size_t outer = (live.size() + 1) / 4;
        const std::span<const float> middle = std::span(live).subspan(outer, live.size() - 2 * outer);
        CAPTURE(seed, spectrum);
        CHECK(means[spectrum] * static_cast<float>(std::max<std::size_t>(middle.size(), 1)) ==
              Approx(std::reduce(middle.begin(), middle.end())));
    }
}

} // namespace
} // namespace ozma::test
