// Single pulses as they really look: nearby, in part of the band, or cut off by the end of a file.
#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/troubled.hpp"
#include "tests/support/writers.hpp"

namespace ozma::test {
namespace {

TEST_CASE("a pulse's DM is as far from the truth as its error says") {
    constexpr std::size_t count = 40;
    const double snr = GENERATE(12.0, 100.0);
    Draws draw(1);
    Dynamic spectra(30000, 64);
    std::vector<Dispersed> pulses;
    for (std::size_t i = 0; i < count; ++i)
        spectra.pulse(pulses.emplace_back(Dispersed{
            draw.between(100, 450), 400 + 730 * to_double(i) + draw.between(0, 1), draw.by_ratio(2, 16), snr}));
    SearchResult result = search_pulses(spectra, {.dm_max = 500});
    REQUIRE(result.candidates.size() == count);
    std::ranges::sort(result.candidates, {}, &Candidate::time_s);
    double squares = 0;
    for (std::size_t i = 0; i < count; ++i)
        squares +=
            std::pow((*result.candidates[i].dm - pulses[i].dm) / result.candidates[i].dm_error.value(), 2) / count;
    CHECK(std::sqrt(squares) == Approx(1).margin(0.35));
}

TEST_CASE("a burst that fills a tenth of the band or more is found with its S/N and its bandwidth") {
    const unsigned seed = GENERATE(range(0U, 8U));
    Draws draw(seed);
    constexpr std::size_t channels = 160;
    const std::size_t width = seed < 4 ? channels / 10 : whole_up(draw.between(16, 80));
    const std::size_t first = draw.below(channels - width);
    const Dispersed pulse{draw.between(300, 900), 2000, draw.by_ratio(1.5, 5), seed % 2 == 0 ? 14.0 : 60.0};
    const SearchResult result =
        search_pulses(Dynamic(5000, channels, seed).pulse(pulse, 0, IndexRange{first, first + width}), {});
    INFO("seed " << seed << ": " << faults(result, {}));
    REQUIRE(result.candidates.size() == 1);
    const Candidate& found = result.candidates[0];
    CHECK(*found.snr > 0.72 * pulse.energy);
    CHECK(*found.dm == Approx(pulse.dm).margin(4 * found.dm_error.value()));
    CHECK(found.bandwidth_hz.value() == Approx(2e6 * to_double(width)).epsilon(0.4));
    CHECK(found.flags.empty());
}

TEST_CASE("a bright burst in a tenth of the band is not masked, even if it is as wide as its sweep") {
    const unsigned seed = GENERATE(range(0U, 6U));
    Draws draw(seed);
    const std::size_t first = draw.below(144);
    const Dispersed pulse{draw.between(100, 150), 2000, 10, draw.by_ratio(30, 300)};
    const SearchResult result =
        search_pulses(Dynamic(4000, 160, seed).pulse(pulse, 0, IndexRange{first, first + 16}), {});
    INFO("seed " << seed << ": " << faults(result, {}));
    REQUIRE(result.candidates.size() == 1);
    CHECK(*result.candidates[0].dm == Approx(pulse.dm).margin(25));
    CHECK(result.candidates[0].flags.empty());
}

TEST_CASE("a sweep that enters or leaves the file keeps the S/N of its part in the file") {
    const double in_file = GENERATE(0.2, 0.45, 0.8);
    Dynamic spectra(6000, 256);
    const double sweep = 800 * spectra.sweep();
    spectra.pulse({800, 6000 - in_file * sweep, 4, 30}).pulse({800, (in_file - 1) * sweep, 4, 30});
    const SearchResult result = search_pulses(spectra, {});
    INFO(faults(result, {}));
    REQUIRE(result.candidates.size() == 2);
    for (const Candidate& found : result.candidates) {
        CHECK(*found.snr == Approx(28).margin(4));
        CHECK(*found.dm == Approx(800).margin(4 * found.dm_error.value()));
        CHECK(found.flags == std::vector{Flag::edge});
    }
}

TEST_CASE("a nearby pulse has its true S/N and DM, and one at DM 0 is a flagged row") {
    const double dm = GENERATE(0.0, 3.0, 5.0, 9.0);
    const SearchResult result = search_pulses(Dynamic(4000, 256).pulse({dm, 2000, 5, 60}), {});
    REQUIRE(result.candidates.size() == 1);
    const Candidate& found = result.candidates[0];
    CHECK(*found.snr == Approx(56).margin(5));
    CHECK(*found.dm == Approx(dm).margin(0.6));
    CHECK(found.time_s == Approx(2).margin(0.002));
    CHECK(found.flags == (dm == 0 ? std::vector{Flag::rfi} : std::vector<Flag>{}));
}

TEST_CASE("a bright, wide pulse of low DM is not subtracted as an undispersed signal") {
    const Dispersed pulse{30, 8000, GENERATE(30.0, 80.0), GENERATE(300.0, 3000.0)};
    const SearchResult result = search_pulses(Dynamic(16000, 256).pulse(pulse), {.dm_max = 400});
    INFO(faults(result, {}));
    REQUIRE(result.candidates.size() == 1);
    CHECK(*result.candidates[0].snr > 0.85 * pulse.energy);
    CHECK(*result.candidates[0].dm == Approx(pulse.dm).margin(2));
}

TEST_CASE("zeros are data in bytes that hold only small counts") {
    const Troubled data(Dynamic(4000, 64).pulse({300, 2000, 8, 20}), 4000, 64);
    std::string signs;
    for (const float value : data.values)
        signs += value > 100 ? '\1' : '\0';
    const std::string header =
        fil_header({{"nchans", 64}, {"nifs", 1}, {"nbits", 8}}, {{"fch1", 1500}, {"foff", -2}, {"tsamp", 1e-3}});
    CHECK(snr_near(search_pulses(*Scratch().open("a.fil", header + signs), {}), 2, 0.01) > 12);
}

TEST_CASE("a pulse at the end of the range of DMs is flagged") {
    const auto flags_at = [](double dm) {
        return search_pulses(Dynamic(4000, 64).pulse({dm, 2000, 5, 30}), {.dm_min = 200, .dm_max = 400})
            .candidates.at(0)
            .flags;
    };
    CHECK(flags_at(190) == std::vector{Flag::edge});
    CHECK(flags_at(220).empty());
    CHECK(flags_at(420) == std::vector{Flag::edge});
}

TEST_CASE("pulses of 1 ms are sought at every DM, unless the channels are known to smear them") {
    const Dispersed pulse{8000, 1000, 1.5, 20};
    Dynamic spectra(4000, 32);
    spectra.pulse(pulse);
    const SearchResult result = search_pulses(spectra, {.dm_min = 7800, .dm_max = 8200});
    REQUIRE(faults(result, {pulse}, spectra.sweep()) == no_faults);
    CHECK(*result.candidates[0].snr > 16);
    CHECK(result.outcomes.at<pulse::Outcome>().narrowest_at_all_dms_s == Approx(1e-3));
    CHECK(search_pulses(spectra, {.dm_min = 7800, .dm_max = 8200, .channel_dm = 0})
              .outcomes.at<pulse::Outcome>()
              .narrowest_at_all_dms_s == Approx(32e-3));
}

TEST_CASE("noise in spectra gives between a quarter of the single pulses that are allowed and all of them") {
    const std::size_t channels = GENERATE(1U, 16U, 128U);
    const std::size_t count =
        search_pulses(Dynamic(channels == 1 ? 300000 : 30000, channels), {}, {.false_alarms = 100}).candidates.size();
    CHECK(count >= 25);
    CHECK(count <= 100);
}

} // namespace
} // namespace ozma::test
