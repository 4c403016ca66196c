// Slow sources that fill much of a short recording.
#include "pipeline/core/number.hpp"
#include "tests/support/beam.hpp"
#include "tests/support/catch.hpp"

namespace ozma::test {
namespace {

constexpr std::size_t few_turns_spectra = 10000;

SearchResult slow_sources_in(const SurveyBeam& beam) {
    return beam.searched({.dm_max = 0, .min_period_s = beam.duration_s() / 80});
}

TEST_CASE("wide pulses with few turns in red noise are one row, however bright") {
    for (unsigned seed = 0; seed < 40; ++seed) {
        Draws draws(seed);
        const double duration_s = to_double(few_turns_spectra) * SurveyBeam::spectrum_s;
        SurveyBeam beam(few_turns_spectra, 1, seed, draws.by_ratio(20, 800) / duration_s);
        const Pulsar pulsar{.period_s = duration_s / draws.between(4.2, 10),
                            .duty = draws.between(0.1, 0.3),
                            .snr = draws.by_ratio(30, 700), // or the steps of the beam's profile would show
                            .phase = draws.between(0, 1)};
        const SearchResult result = slow_sources_in(beam.add(pulsar));
        INFO(seed << ": " << pulsar.period_s << " s, S/N " << pulsar.snr << periodic_rows(result));
        REQUIRE(result.candidates.size() == 1);
        CHECK(*result.candidates[0].period_s == Approx(pulsar.period_s).epsilon(0.01));
        CHECK(*result.candidates[0].snr > pulsar.snr / 4);
    }
}

TEST_CASE("red noise alone has no source with few turns") {
    for (unsigned seed = 0; seed < 40; ++seed) {
        const SearchResult result =
            slow_sources_in(SurveyBeam(few_turns_spectra, 1, seed, Draws(seed).by_ratio(15, 600)));
        INFO(seed << periodic_rows(result));
        CHECK(result.candidates.empty());
    }
}

} // namespace
} // namespace ozma::test
