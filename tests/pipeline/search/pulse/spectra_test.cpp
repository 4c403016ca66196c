#include "pipeline/core/number.hpp"
#include "pipeline/stages/dedisperse/bundles.hpp"
#include "pipeline/stages/dedisperse/downsampling_chain.hpp"
#include "pipeline/stages/fold/ffa.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/writers.hpp"

#include <numeric>
#include <random>

namespace ozma::test {
namespace {

std::vector<Candidate> periodic_in(const SearchResult& result) {
    std::vector<Candidate> found = result.candidates;
    std::erase_if(found, [](const Candidate& candidate) { return candidate.kind != Kind::periodic; });
    return found;
}

dispersed::Band band_of(std::size_t channels, std::size_t samples) {
    dispersed::Band band;
    band.stored = true;
    band.sample_s = 1e-3;
    band.samples = samples;
    for (std::size_t c = 0; c < channels; ++c)
        band.channels.push_back({0, c, 1500e6 - 300e6 * to_double(c) / to_double(channels), -1e3});
    band.arrange();
    return band;
}

TEST_CASE("merged and bundled batches make each sum once, from the same terms, and none overlap") {
    const unsigned seed = GENERATE(range(0U, 4U));
    std::mt19937 random(seed);
    const dispersed::DmPlan plan(band_of(seed == 0 ? 1100 : 5 + random() % 300, 4096),
                                 {.dm_min = -to_double(random() % 500), .dm_max = 2500, .max_width_s = 4e-3}, 1);
    const dispersed::DedispersionTables tables(plan);
    const dispersed::Tree& tree = tables.trees[0];
    REQUIRE(tree.batches.size() > 1);
    const dispersed::MergedBatches merged(tree, tables.first_sum, random() % 1000);

    // By a sum's first value: its length, and then its terms.
    using Sums = std::multimap<std::size_t, std::vector<std::size_t>>;
    Sums expected;
    for (std::size_t batch = 0; batch < tree.batches.size(); ++batch) {
        const auto [shift, first_series] = merged.places[batch];
        const std::vector<IndexRange>& levels = tree.batches[batch].levels;
        for (std::size_t i = levels.front().first; i < levels.back().end; ++i) {
            const dispersed::Sum& sum = tree.sums[i];
            std::vector<std::size_t>& own =
                expected.emplace(sum.first + shift, std::vector<std::size_t>{sum.length})->second;
            for (const std::uint32_t term : std::span(tree.terms).subspan(sum.first_term, sum.terms))
                own.push_back(term + (term >= tables.first_sum ? shift : 0));
        }
        CHECK(merged.tree.series(merged.tree.batches[0])[first_series].first ==
              tree.series(tree.batches[batch])[0].first + shift);
    }
    const dispersed::BundledTree bundled(merged.tree);
    Sums found;
    for (const dispersed::Bundle& bundle : bundled.bundles)
        for (std::size_t k = 0; k < dispersed::bundle_sums && bundle.lengths[k] > 0; ++k) {
            std::vector<std::size_t> own{bundle.lengths[k]};
            for (const dispersed::BundleRead& read : std::span(bundled.reads).subspan(bundle.first_read, bundle.reads))
                if ((read.sums >> k & 1) != 0)
                    own.push_back(std::size_t{read.place} + bundle.firsts[k]);
            found.emplace(bundle.places[k], own);
        }
    CHECK((found == expected));
    CHECK(bundled.bundles.size() < 2 * expected.size() / dispersed::bundle_sums);
    const auto overlap = [](const auto& sum, const auto& next) { return sum.first + sum.second[0] > next.first; };
    CHECK((std::ranges::adjacent_find(found, overlap) == found.end()));
}

TEST_CASE("the tree adds every channel once, within two bins of its delay") {
    const std::size_t channels = GENERATE(7U, 336U, 1100U);
    const dispersed::Band band = band_of(channels, 600);
    const dispersed::DmPlan plan(band, {.dm_min = -50, .dm_max = 150, .max_width_s = 1e-3, .min_period_s = 0.1}, 1);
    const dispersed::DedispersionTables tables(plan);
    const std::vector<dispersed::Trial>& trials = plan.octaves[0].trials;

    for (std::size_t trial = 0; trial < trials.size(); trial += 23) {
        dispersed::Chunk chunk{.samples = band.samples,
                               .levels = std::vector(channels, dispersed::Level{1, 0, 1}),
                               .power = std::vector<float>(channels * band.samples)};
        REQUIRE(plan.chunk_samples == band.samples);
        for (std::size_t c = 0; c < channels; ++c)
            chunk.power[c * band.samples +
                        static_cast<std::size_t>(std::lround(300 + trials[trial].dm * band.channels[c].delay))] = 1;
        std::vector<float> series;
        const auto dedisperser = dispersed::make_host_dedisperser(plan, tables, 1);
        dispersed::DownsamplingChain chain(plan, tables, {plan, tables}, *dedisperser, 1,
                                           {[](std::span<const dispersed::Event>) {},
                                            [&](const dispersed::SeriesPiece& piece) {
                                                const std::span own =
                                                    piece.values.subspan(trial * piece.pitch, piece.bins.size());
                                                series.insert(series.end(), own.begin(), own.end());
                                            }});
        chain.add(chunk);
        chain.finish();
        REQUIRE(series.size() == band.samples);
        CHECK(std::reduce(series.begin(), series.end()) == to_double(channels));
        CHECK(std::reduce(&series[298], &series[303]) == to_double(channels));
        CHECK(series[300] > (channels < 32 ? 0.99 : 0.45) * to_double(channels));
    }
}

TEST_CASE("pulses in spectra are found once each, where their sweeps cross, at the ends and across chunks") {
    const std::vector<Dispersed> pulses{{800, 5000, 3, 30},   {100, 5200, 3, 15}, {300, 9000, 2, 20},
                                        {300, 9040, 2, 14},   {500, 30, 4, 16},   {400, 16300, 10, 14},
                                        {600, 12000, 60, 15}, {50, 17900, 2, 15}};
    Dynamic spectra(18000, 64);
    for (const Dispersed& pulse : pulses)
        spectra.pulse(pulse);
    const SearchResult result = search_pulses(*Scratch().open("a.fil", spectra.fil(GENERATE(false, true))), {});
    REQUIRE(faults(result, pulses, spectra.sweep()) == no_faults);
    CHECK(result.candidates[0].frequency_hz == Approx(1500e6).epsilon(1e-12));
    CHECK(result.outcomes.at<pulse::Outcome>().share.masked_fraction() == 0);
    CHECK(result.candidates[0].flags.empty());

    const SearchResult cut = search_pulses(Dynamic(3000, 64).pulse({500, 2880, 4, 30}), {});
    REQUIRE(cut.candidates.size() == 1);
    CHECK(cut.candidates[0].flags == std::vector{Flag::edge});
}

TEST_CASE("on average a pulse keeps all but the stated loss of the best boxcar's S/N") {
    const double loss = GENERATE(0.1, 0.03);
    constexpr int count = 16;
    constexpr double best_boxcar = 0.943; // of a Gaussian's
    Dynamic spectra(16000, 32);
    for (int i = 0; i < count; ++i)
        spectra.pulse({100 + 21.7 * i, 400.3 + 951.1 * i, 3 * std::pow(1.15, i), 40});
    const SearchResult result = search_pulses(spectra, {.dm_max = 500, .snr_loss = loss});
    REQUIRE(result.candidates.size() == count);
    double kept = 0;
    for (const Candidate& candidate : result.candidates)
        kept += *candidate.snr / (40 * best_boxcar) / count;
    CHECK(kept > 1 - loss - 0.02);
    CHECK(kept < 1.02);
}

TEST_CASE("a very bright pulse in spectra is one candidate, and is not masked") {
    const Dispersed pulse{333, 2000, GENERATE(1.5, 10.0, 60.0), GENERATE(100.0, 1e4)};
    Dynamic spectra(6000, 64);
    const SearchResult result = search_pulses(spectra.pulse(pulse), {});
    REQUIRE(faults(result, {pulse}, spectra.sweep()) == no_faults);
    CHECK(*result.candidates[0].snr > 0.5 * pulse.energy);
    CHECK(result.outcomes.at<pulse::Outcome>().share.masked_fraction() == 0);
}

TEST_CASE("a very bright pulse leaves no other row, wherever its smear falls in a series", "[slow]") {
    const unsigned seed = GENERATE(range(0U, 12U));
    Draws draws(seed);
    const Dispersed pulse{draws.by_ratio(100, 900), draws.between(100, 3400), draws.by_ratio(1.5, 10),
                          draws.by_ratio(500, 3e4)};
    Dynamic spectra(4000, 64, seed);
    const SearchResult result = search_pulses(spectra.pulse(pulse), {}, {.false_alarms = 1e-3});
    INFO("seed " << seed);
    CHECK(faults(result, {pulse}, spectra.sweep()) == no_faults);
}

TEST_CASE("a faint pulse a few widths from a very bright one is a row of its own, with no flag", "[slow]") {
    const unsigned seed = GENERATE(range(0U, 12U));
    Draws draws(seed);
    const Dispersed bright{draws.by_ratio(100, 400), draws.between(500, 3000), draws.by_ratio(2, 6), 1100};
    const double apart = (seed % 2 == 0 ? 1 : -1) * draws.between(4, 7) * (bright.width + 1);
    const Dispersed faint{bright.dm, bright.time + apart, bright.width, 26};
    Dynamic spectra(4000, 64, seed);
    SearchResult result = search_pulses(spectra.pulse(bright).pulse(faint), {.dm_max = 500}, {.false_alarms = 1e-3});
    INFO("seed " << seed);
    CHECK(drop_interference(result) == 0);
    CHECK(faults(result, {bright, faint}, spectra.sweep()) == no_faults);
    CHECK(snr_near(result, faint.time / 1000, faint.width / 1000) > 0.75 * faint.energy);
}

TEST_CASE("a very bright pulse's scattered tail is no pulse") {
    const unsigned seed = GENERATE(range(0U, 4U));
    Draws draws(seed);
    const Dispersed pulse{draws.by_ratio(100, 400), 1000, 3, draws.by_ratio(100, 3000)};
    const double decay = draws.by_ratio(2, 10);
    Dynamic spectra(3000, 64, seed);
    for (int late = 0; late < 80; late += 2)
        spectra.pulse({pulse.dm, pulse.time + late, pulse.width, pulse.energy * std::exp(-late / decay)});
    INFO("seed " << seed);
    CHECK(search_pulses(spectra, {.dm_max = 500}, {.false_alarms = 1e-3}).candidates.size() == 1);
}

TEST_CASE("a bright burst in a part of the band is not taken for interference") {
    const Dispersed pulse{500, 2000, 2, GENERATE(30.0, 300.0)};
    const IndexRange channels = GENERATE(IndexRange{0, 24}, IndexRange{100, 116}, IndexRange{192, 256});
    const SearchResult result = search_pulses(Dynamic(5000, 256).pulse(pulse, 0, channels), {});
    INFO(faults(result, {}));
    CHECK(result.outcomes.at<pulse::Outcome>().share.masked_fraction() == 0);
    REQUIRE(result.candidates.size() == 1);
    CHECK(*result.candidates[0].dm == Approx(pulse.dm).epsilon(0.1));
    CHECK(result.candidates[0].flags.empty());
}

TEST_CASE("DMs whose sweeps outlast the recording are left out, with a warning") {
    Dynamic spectra(150, 64);
    const Dispersed pulse{100, 40, 2, 20};
    const SearchResult result = search_pulses(spectra.pulse(pulse), {});
    CHECK(faults(result, {pulse}, spectra.sweep()) == no_faults);
    CHECK(result.outcomes.at<pulse::Outcome>().dm.high == Approx(150 / spectra.sweep()));
    CHECK_CONTAINS(result.warnings.at(0), "DMs are searched only from 0 to");
}

TEST_CASE("bad channels and bursts in spectra are masked and counted, and a faint pulse is still found") {
    const Dispersed pulse{333, 2000, 3, 15};
    Dynamic spectra(8000, 128);
    std::mt19937 random(1);
    spectra.pulse(pulse)
        .add({0, 8000}, {30, 31}, [&](std::size_t) { return std::normal_distribution(0.0, 8.0)(random); })
        .add({0, 8000}, {50, 51}, [](std::size_t spectrum) { return 20 * std::sin(to_double(spectrum) / 300); })
        .add({0, 8000}, {0, 128}, [](std::size_t spectrum) { return spectrum % 777 < 8 ? 3 : 0; })
        .add({5000, 5020}, {100, 101}, [](std::size_t) { return 100; });
    SearchResult result = search_pulses(spectra, {});
    CHECK(drop_interference(result) == 12); // one row for each burst
    CHECK(faults(result, {pulse}, spectra.sweep()) == no_faults);
    const double least = 2.0 / 128 + 8.0 / 777;
    CHECK(result.outcomes.at<pulse::Outcome>().share.masked_fraction() > least);
    CHECK(result.outcomes.at<pulse::Outcome>().share.masked_fraction() < 1.5 * least);
    CHECK(masked_at(result, 1440e6, 4.2) == 1);    // a bad channel
    CHECK(masked_at(result, 1350e6, 3.112) > 0.1); // a burst
    CHECK(masked_at(result, 1350e6, 3.5) == 0);
    CHECK(search_pulses(spectra, {.keep_interference = true}).candidates.size() > 5);
}

TEST_CASE("a wandering level neither hides a pulse nor makes one, and a faint undispersed burst is flagged") {
    const Dispersed pulse{333, 2000, 3, 15};
    Dynamic spectra(20000, 64);
    spectra.pulse(pulse).add({0, 20000}, {0, 64}, [](std::size_t spectrum) {
        return std::sin(to_double(spectrum) / 700) + (spectrum % 3000 == 1000 ? 5 : 0);
    });
    SearchResult result = search_pulses(spectra, {});
    CHECK(drop_interference(result) == 7);
    CHECK(faults(result, {pulse}, spectra.sweep()) == no_faults);

    const SearchResult burst = search_pulses(Dynamic(2000, 64).pulse({0, 1000, 2, 9}), {});
    REQUIRE(burst.candidates.size() == 1);
    CHECK(burst.candidates[0].flags == std::vector{Flag::rfi});
}

TEST_CASE("noise in spectra gives no more pulses than are allowed, and not far fewer") {
    std::mt19937 random(1);
    std::gamma_distribution<float> gamma(GENERATE(1.0F, 100.0F));
    std::vector<float> powers(std::size_t{32} * 30000);
    std::ranges::generate(powers, [&] { return gamma(random); });
    const std::string header =
        fil_header({{"nchans", 32}, {"nifs", 1}}, {{"fch1", 1500}, {"foff", -2}, {"tsamp", 1e-3}});
    const SearchResult result = search_pulses(*Scratch().open("a.fil", header + bytes_of(powers)),
                                              {.min_period_s = 0.5, .max_period_s = 2}, {.false_alarms = 100});
    const std::size_t periodic = periodic_in(result).size();
    CHECK(periodic >= 13);
    CHECK(periodic <= 100);
    CHECK(result.candidates.size() - periodic <= 50);
    CHECK(result.candidates.size() >= 5);
}

TEST_CASE("where folding stops at its most sources, the warning says so, and does not blame --max-candidates") {
    const SearchResult result =
        search_pulses(Dynamic(100000, 1), {.min_period_s = 0.05, .max_period_s = 0.6}, {.false_alarms = 1e6});
    CHECK(periodic_in(result).size() == 128);
    CHECK(result.truncated);
    REQUIRE(result.warnings.size() == 1);
    CHECK_CONTAINS(result.warnings[0], "folding stops at the 128 strongest sources");
}

TEST_CASE("each profile of a fast fold holds every turn once, within two bins of its straight line") {
    const std::size_t turns = GENERATE(2U, 7U, 16U, 45U);
    constexpr std::size_t period = 31;
    dispersed::FastFolder folder;
    for (std::size_t shift = 0; shift < turns; ++shift) {
        std::vector<std::int32_t> sums(turns * period + 6);
        for (std::size_t turn = 0; turn < turns; ++turn)
            sums[1 + turn * period + (10 + (2 * turn * shift + turns - 1) / (2 * (turns - 1))) % period] = period;
        std::inclusive_scan(sums.begin(), sums.end(), sums.begin());
        const std::span<const std::int32_t> profile = folder.fold(sums, period).subspan(shift * period, period);
        const auto pulses_in = [&](std::size_t first, std::size_t end) { // with the profile's mean added back
            return (profile[end] - profile[first] + to_double((end - first) * turns)) / period;
        };
        CHECK(pulses_in(0, period - 1) == to_double(turns));
        CHECK(pulses_in(8, 13) == to_double(turns));
        CHECK(3 * pulses_in(10, 11) >= to_double(turns));
    }
}

TEST_CASE("folding finds a pulsar too faint for single pulses, once, with 95% of a direct fold's S/N") {
    const auto [period, width] =
        GENERATE(table<double, double>({{137.13, 2}, {337.71, 10}, {743.3, 70}, {1417.9, 14}}));
    const Dispersed pulse{120, 61.3, width, 14};
    Dynamic spectra(40000, 16);
    const SearchResult result =
        search_pulses(spectra.pulse(pulse, period), {.dm_max = 200, .min_period_s = 0.1, .max_period_s = 2});
    REQUIRE(result.candidates.size() == 1);
    const Candidate& found = result.candidates[0];
    REQUIRE(found.kind == Kind::periodic);
    CHECK(*found.period_s * 1000 == Approx(period).epsilon(width / 40000));
    CHECK(*found.dm == Approx(pulse.dm).margin(2 * width / spectra.sweep()));
    CHECK(found.time_s * 1000 == Approx(pulse.time).margin(width + 1));
    CHECK(found.sigma >= 0.95 * spectra.folded_snr(pulse.dm, period));
    CHECK(found.sigma <= 1.15 * spectra.folded_snr(pulse.dm, period));
}

TEST_CASE("harmonics join their pulsar, however bright; a second pulsar stays; single pulses are not periodic") {
    const PulseSettings settings{.dm_max = 200, .min_period_s = 0.05, .max_period_s = 2};
    Dynamic two(20000, 32);
    two.pulse({60, 100, 10, 40}, 337.7).pulse({150, 50, 6, 16}, 121.3);
    const std::vector<Candidate> both = periodic_in(search_pulses(two, settings));
    REQUIRE(both.size() == 2);
    CHECK(*both[0].period_s == Approx(0.3377).epsilon(2e-4));
    CHECK(*both[1].period_s == Approx(0.1213).epsilon(2e-4));

    const std::vector<Candidate> bright =
        periodic_in(search_pulses(Dynamic(20000, 32).pulse({60, 100, 10, 1000}, 337.7), settings));
    REQUIRE(bright.size() == 1);
    CHECK(*bright[0].period_s == Approx(0.3377).epsilon(2e-4));

    Dynamic singles(20000, 32);
    for (const double time : {1000.0, 3777.0, 9100.0, 9950.0, 16400.0})
        singles.pulse({100, time, 4, 100});
    const SearchResult result = search_pulses(singles, settings);
    CHECK(result.candidates.size() == 5);
    CHECK(periodic_in(result).empty());
}

TEST_CASE("a bright pulsar's turns are not masked for being wider than any single pulse that is sought") {
    Dynamic spectra(30000, 32);
    const SearchResult result =
        search_pulses(spectra.pulse({60, 300, 100, 50}, 1917),
                      {.dm_max = 100, .max_width_s = 0.02, .min_period_s = 1, .max_period_s = 2});
    CHECK(result.outcomes.at<pulse::Outcome>().share.masked_fraction() == 0);
    CHECK(periodic_in(result).at(0).sigma >= 0.95 * spectra.folded_snr(60, 1917));
}

TEST_CASE("a pulsar that shines in a few of its turns is periodic") {
    Dynamic spectra(20000, 32);
    for (const int turn : {2, 3, 4, 11, 12, 30, 31, 33, 47, 48})
        spectra.pulse({100, 100 + 337.7 * turn, 6, 14});
    const std::vector<Candidate> found =
        periodic_in(search_pulses(spectra, {.dm_max = 200, .min_period_s = 0.1, .max_period_s = 1}));
    REQUIRE(found.size() == 1);
    CHECK(*found[0].period_s == Approx(0.3377).epsilon(3e-4));
}

TEST_CASE("more bins in a period find a narrower pulse") {
    Dynamic spectra(40000, 1);
    spectra.pulse({0, 100, 1.5, 10}, 1517.3);
    const auto found_with = [&](std::size_t bins) {
        return periodic_in(search_pulses(spectra, {.min_period_s = 1, .max_period_s = 2, .fold_bins = bins})).size();
    };
    CHECK(found_with(2048) == 1);
    CHECK(found_with(256) == 0);
}

TEST_CASE("a series that is dedispersed already is searched and folded at one DM") {
    const SearchResult result =
        search_pulses(Dynamic(20000, 1).pulse({0, 100, 10, 15}, 337.7), {.min_period_s = 0.1, .max_period_s = 1});
    CHECK(result.outcomes.at<pulse::Outcome>().dm_trials == 1);
    REQUIRE(periodic_in(result).size() == 1);
    CHECK(*periodic_in(result)[0].period_s == Approx(0.3377).epsilon(3e-4));
}

TEST_CASE("OpenCL dedisperses spectra as the host does") {
    Dynamic spectra(9000, 40);
    spectra.pulse({333, 4090, 3, 15}).pulse({120, 61, 8, 14}, 211.1);
    const PulseSettings settings{.dm_min = -50, .dm_max = 400, .min_period_s = 0.2, .max_period_s = 0.3};
    const SearchResult host = search_pulses(spectra, settings);
    const SearchResult device = search_pulses(spectra, settings, verified_on_opencl);
    CHECK(device.verified);
    REQUIRE(host.candidates.size() == 2);
    REQUIRE(device.candidates.size() == 2);
    for (std::size_t i = 0; i < 2; ++i) {
        CHECK(device.candidates[i].kind == host.candidates[i].kind);
        CHECK(device.candidates[i].sigma == Approx(host.candidates[i].sigma).epsilon(1e-4));
    }
}

TEST_CASE("channels that were dedispersed at a DM keep their narrow boxcars and fine steps there") {
    const Dispersed pulse{3000, 1000, 1.5, 14};
    Dynamic spectra(4000, 32);
    const PulseSettings plain{.dm_min = 2900, .dm_max = 3100, .channel_dm = 0};
    PulseSettings coherent = plain;
    coherent.channel_dm = 3000;
    const SearchResult result = search_pulses(spectra.pulse(pulse), coherent);
    REQUIRE(faults(result, {pulse}, spectra.sweep()) == no_faults);
    CHECK(*result.candidates[0].snr > 10);
    CHECK(result.outcomes.at<pulse::Outcome>().dm_trials >
          4 * search_pulses(spectra, plain).outcomes.at<pulse::Outcome>().dm_trials);
}

} // namespace
} // namespace ozma::test
