// Single pulses in noise as telescopes have it: with steps, drifts, hum, bursts and bad channels.
#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/troubled.hpp"
#include "tests/support/writers.hpp"

#include <numbers>

namespace ozma::test {
namespace {

// Adds one trouble, which starts in `when` if it is brief. Returns its name.
std::string add_trouble(Troubled& data, std::size_t kind, IndexRange when, Draws& draw) {
    const std::size_t first = when.first + draw.below(when.size() / 2);
    const IndexRange brief{first, first + whole_up(draw.by_ratio(2, to_double(when.size()) / 2))};
    const IndexRange all{0, data.channels};
    const std::size_t width = data.channels / (2 + draw.below(6));
    const std::size_t lowest = draw.below(data.channels - width);
    const IndexRange band = draw.below(2) == 0 ? all : IndexRange{lowest, lowest + width};
    const double size = draw.by_ratio(0.1, 10);
    const double period = draw.by_ratio(20, 3000);
    switch (kind) {
    case 0:
        data.change({first, data.spectra}, band, [&](double value, std::size_t) { return value * (1 + size / 10); });
        return "a step in gain";
    case 1:
        data.change(brief, band, [&](double value, std::size_t) { return value + size; });
        return "a burst";
    case 2:
        data.change(brief, band, [&](double value, std::size_t) { return value * (1 - size / 20); });
        return "a dip";
    case 3:
        data.change({0, data.spectra}, {lowest, lowest + data.channels / 16}, [](double, std::size_t) { return 0; });
        return "a dead band";
    case 4:
        data.change(brief, band, [&](double value, std::size_t) { return 100 + (value - 100) * (1.2 + size); });
        return "more scatter";
    case 5:
        data.add({lowest, lowest + 1},
                 [&](std::size_t at) { return std::fmod(to_double(at), period) < period / 2 ? 1 + size : 0; });
        return "a blinking transmitter";
    case 6:
        data.add(all, [&](std::size_t at) { return std::fmod(to_double(at), period) < period / 2 ? size / 5 : 0; });
        return "a noise diode";
    default:
        std::vector<double> walk(data.spectra);
        for (std::size_t at = 1; at < walk.size(); ++at)
            walk[at] = 0.9995 * walk[at - 1] + size / 2000 * draw.normal();
        data.add(all, [&](std::size_t at) { return walk[at]; });
        return "red noise";
    }
}

TEST_CASE("pulses that are clear of random troubles keep 85% of their S/N, and few false rows are unflagged",
          "[slow]") {
    constexpr std::size_t spectra = 24000;
    constexpr std::size_t channels = 128;
    const unsigned seed = GENERATE(range(0U, 24U));
    Draws draw(seed);
    Dynamic clean(spectra, channels, seed);
    std::vector<Dispersed> pulses;
    for (const double time : {3000.0, 11000.0, 19000.0})
        clean.pulse(pulses.emplace_back(
            Dispersed{draw.between(150, 900), time + draw.between(0, 1000), draw.by_ratio(1.5, 20), 18}));
    const SearchResult twin = search_pulses(clean, {});

    clean.pulse({draw.between(150, 900), 1000, 3, draw.by_ratio(30, 3000)}); // a bright neighbour
    Troubled data(clean, spectra, channels);
    std::string troubles;
    for (const std::size_t i : {0U, 1U, 2U})
        troubles += add_trouble(data, i == 0 ? seed % 8 : draw.below(8),
                                {5500 + 8000 * (i % 2), 10000 + 8000 * (i % 2)}, draw) +
                    "; ";
    SearchResult result = data.searched();
    drop_interference(result);
    INFO("seed " << seed << ": " << troubles << faults(result, {}));
    for (const Dispersed& pulse : pulses) {
        const double wanted = 0.85 * snr_near(twin, pulse.time / 1000, 0.03);
        CHECK(wanted > 10);
        CHECK(snr_near(result, pulse.time / 1000, 0.03) > wanted);
    }
    CHECK(snr_near(result, 1, 0.03) > 20);
    CHECK(result.candidates.size() <= pulses.size() + 2);
}

// A ramp, a decay, a rise, or a piece of a sine, with a jump between one and the next.
double jumping_level(std::size_t kind, double phase, double turn) {
    const double sign = std::sin(3 * turn) > 0 ? 1 : -1;
    switch (kind) {
    case 0:
        return 2 * phase - 1;
    case 1:
        return sign * std::exp(-phase * (3 + 20 * std::fmod(turn, 3)));
    case 2:
        return sign * std::exp((phase - 1) * (3 + 20 * std::fmod(turn, 3)));
    default:
        return std::sin(18 * phase + turn);
    }
}

TEST_CASE("the strong rows of an undispersed signal with jumps are flagged, and a pulse on that signal is not",
          "[slow]") {
    constexpr std::size_t spectra = 60000;
    constexpr std::size_t channels = 128;
    const unsigned seed = GENERATE(range(0U, 8U));
    Draws draw(seed);
    const double period = draw.between(5000, 9000);
    const double size = draw.by_ratio(0.3, 2);
    const double tilt = draw.between(-0.8, 0.8);
    const Dispersed pulse{draw.between(100, 250), 3.5 * period, draw.by_ratio(1.5, 5), 25};
    Troubled data(Dynamic(spectra, channels, seed).pulse(pulse), spectra, channels);
    std::vector<double> levels;
    for (std::size_t at = 0; at < spectra; ++at) {
        double turn = 0;
        const double phase = std::modf(to_double(at) / period, &turn);
        levels.push_back(size * jumping_level(seed % 4, phase, turn));
    }
    for (std::size_t c = 0; c < channels; ++c)
        data.add({c, c + 1},
                 [&](std::size_t at) { return levels[at] * (1 + tilt * (2 * to_double(c) / channels - 1)); });

    SearchResult result = data.searched({.dm_max = 300});
    drop_interference(result);
    std::erase_if(result.candidates, [](const Candidate& row) { return *row.snr < 7; });
    INFO("seed " << seed);
    CHECK(faults(result, {pulse}, Dynamic(1, channels).sweep()) == no_faults);
    CHECK(snr_near(result, pulse.time / 1000, 0.01) > 0.8 * pulse.energy);
}

TEST_CASE("a pulse on a drifting level is not taken for a step") {
    constexpr std::size_t spectra = 16000;
    constexpr std::size_t channels = 128;
    const unsigned seed = GENERATE(range(0U, 6U));
    Draws draw(seed);
    Dynamic clean(spectra, channels, seed);
    std::vector<Dispersed> pulses;
    for (const double time : {3000.0, 7000.0, 11000.0})
        clean.pulse(pulses.emplace_back(
            Dispersed{draw.between(30, 250), time + draw.between(0, 2000), draw.by_ratio(1.5, 8), 25}));
    Troubled data(clean, spectra, channels);
    const double slope = (seed % 2 == 0 ? 1 : -1) * draw.by_ratio(5e-5, 5e-4);
    data.add({0, channels}, [&](std::size_t at) { return slope * to_double(at); });

    const SearchResult result = data.searched({.dm_max = 300});
    INFO("seed " << seed);
    CHECK(faults(result, pulses, clean.sweep()) == no_faults);
    for (const Dispersed& pulse : pulses)
        CHECK(snr_near(result, pulse.time / 1000, 0.01) > 0.8 * pulse.energy);
}

TEST_CASE("bright pulses, narrow or wide, keep 85% of their S/N on a slow drift, with or without steps", "[slow]") {
    constexpr std::size_t spectra = 32000;
    constexpr std::size_t channels = 128;
    constexpr std::size_t between_steps = 4000;
    const unsigned seed = GENERATE(range(0U, 9U));
    Draws draw(seed);
    Dynamic clean(spectra, channels, seed);
    std::vector<Dispersed> pulses;
    for (std::size_t step = 0; step < spectra; step += between_steps) {
        const double width = step % (2 * between_steps) == 0 ? draw.by_ratio(1, 3) : draw.by_ratio(15, 45);
        clean.pulse(pulses.emplace_back(Dispersed{draw.by_ratio(30, 280), to_double(step) + draw.between(1000, 3000),
                                                  width, draw.by_ratio(50, 400)}));
    }
    const SearchResult twin = search_pulses(clean, {.dm_max = 300});

    Troubled data(clean, spectra, channels);
    const double size = draw.by_ratio(0.1, 1.5);
    const double radian = draw.by_ratio(2000, 6000);
    data.add({0, seed % 3 == 1 ? channels / 2 : channels}, [&](std::size_t at) {
        return size * (std::sin(to_double(at) / radian) + (seed % 3 == 2 && at / between_steps % 2 == 1 ? 1 : 0));
    });
    SearchResult result = data.searched({.dm_max = 300});
    drop_interference(result);
    INFO("seed " << seed << ": " << faults(result, {}));
    for (const Dispersed& pulse : pulses) {
        const double wanted = 0.85 * snr_near(twin, pulse.time / 1000, 0.03);
        CHECK(wanted > 30);
        CHECK(snr_near(result, pulse.time / 1000, 0.03) > wanted);
    }
    CHECK(result.candidates.size() == pulses.size());
}

// Adds hum of one of `hum_kinds` kinds, and returns its name.
constexpr unsigned hum_kinds = 8;
std::string add_hum(Troubled& data, unsigned kind, Draws& draw) {
    const auto add_line = [&](IndexRange band, double period, double size, double wander) {
        const double phase = draw.between(0, 7);
        const double radian = draw.by_ratio(1500, 6000);
        std::vector<double> wave;
        for (std::size_t at = 0; at < data.spectra; ++at) {
            const double slow = std::sin(to_double(at) / radian);
            const double turns = (to_double(at) + wander * radian * slow) / period;
            wave.push_back(size * (1 + 25 * wander * slow) * std::sin(2 * std::numbers::pi * turns + phase));
        }
        data.add(band, [&](std::size_t at) { return wave[at]; });
    };
    const auto add_any_line = [&](IndexRange band, double wander = 0) {
        const double period = draw.by_ratio(20, 600);
        add_line(band, period, draw.by_ratio(0.1, 1.5), wander);
    };
    const IndexRange all{0, data.channels};
    const std::size_t lowest = draw.below(data.channels / 2);
    const IndexRange part{lowest, lowest + data.channels / (2 + draw.below(4))};
    switch (kind) {
    case 0:
        add_any_line(all);
        data.change({3800, 4100}, all, [](double, std::size_t) { return std::nan(""); });
        return "a line with a gap";
    case 1:
        for (const IndexRange& band : {all, all, part})
            add_any_line(band);
        return "three lines";
    case 2: {
        const double period = draw.by_ratio(16, 200);
        const double size = draw.by_ratio(0.3, 1.5);
        for (int harmonic = 1; harmonic <= 7; ++harmonic)
            add_line(all, period / harmonic, size / harmonic, 0);
        return "harmonics";
    }
    case 3:
        add_any_line(all, draw.by_ratio(0.002, 0.02));
        return "a wandering line";
    case 4:
        add_any_line(part);
        return "a line in a part of the band";
    case 5:
        add_any_line(all);
        data.add(all, [&](std::size_t at) { return std::sin(to_double(at) / 3000) + (at > 7900 ? 2 : 0); });
        return "a line with a drift and a step";
    default: {
        const double period = draw.by_ratio(100, 200);
        const double size = kind == 6 ? draw.by_ratio(0.7, 1.5) : draw.by_ratio(30, 300);
        const double sharpness = draw.by_ratio(100, 1000);
        data.add(all, [&](std::size_t at) {
            return size * std::pow(std::max(std::sin(2 * std::numbers::pi * to_double(at) / period), 0.0), sharpness);
        });
        return "spikes";
    }
    }
}

TEST_CASE("under hum, pulses keep 90% of their S/N, none is flagged, and there are no other rows", "[slow]") {
    constexpr std::size_t spectra = 16000;
    constexpr std::size_t channels = 64;
    const unsigned seed = GENERATE(range(0U, hum_kinds));
    Draws draw(seed);
    Dynamic clean(spectra, channels, seed);
    std::vector<Dispersed> pulses;
    for (std::size_t first = 0; first < spectra; first += 4000)
        clean.pulse(pulses.emplace_back(Dispersed{draw.by_ratio(40, 280), to_double(first) + draw.between(500, 3000),
                                                  draw.by_ratio(1, 20), draw.by_ratio(20, 400)}));
    const SearchResult twin = search_pulses(clean, {.dm_max = 300});

    Troubled data(clean, spectra, channels);
    const std::string hum = add_hum(data, seed % hum_kinds, draw);
    SearchResult result = data.searched({.dm_max = 300});
    INFO("seed " << seed << ", " << hum << ": " << faults(result, {}));
    CHECK(drop_interference(result) == 0);
    CHECK(result.candidates.size() == pulses.size());
    for (const Dispersed& pulse : pulses) {
        const double wanted = 0.9 * snr_near(twin, pulse.time / 1000, 0.03);
        CHECK(wanted > 14);
        CHECK(snr_near(result, pulse.time / 1000, 0.03) > wanted);
    }
}

TEST_CASE("a slow square wave is taken as steps, and leaves no rows at its edges") {
    constexpr std::size_t spectra = 16000;
    const unsigned seed = GENERATE(range(0U, 2U));
    Draws draw(seed);
    const double period = draw.between(1200, 3000);
    Troubled data(Dynamic(spectra, 64, seed), spectra, 64);
    const std::size_t from_noise = data.searched({.dm_max = 100}).candidates.size();
    data.add({0, 64}, [&](std::size_t at) { return std::fmod(to_double(at), period) < period / 2 ? 1 : 0; });
    const SearchResult result = data.searched({.dm_max = 100});
    INFO("seed " << seed << ": " << faults(result, {}));
    CHECK(result.candidates.size() <= from_noise);
}

TEST_CASE("hum is subtracted on OpenCL as on the host", "[slow]") {
    constexpr std::size_t spectra = 6000;
    Draws draw(1);
    Troubled data(Dynamic(spectra, 64).pulse({70, 2000, 10, 40}), spectra, 64);
    const double wanted = 0.9 * snr_near(data.searched({.dm_max = 100}), 2, 0.03);
    add_hum(data, 1, draw);
    const Scratch scratch;
    const SearchResult device =
        search_pulses(*scratch.open("a.fil", data.header + bytes_of(data.values)), {.dm_max = 100}, verified_on_opencl);
    CHECK(device.verified);
    CHECK(snr_near(device, 2, 0.03) > wanted);
    CHECK(snr_near(device, 2, 0.03) == Approx(snr_near(data.searched({.dm_max = 100}), 2, 0.03)).epsilon(1e-3));
}

TEST_CASE("a nearby pulsar is not taken for hum", "[slow]") {
    constexpr std::size_t spectra = 16000;
    const unsigned seed = GENERATE(range(0U, 4U));
    Draws draw(seed);
    const double period = draw.by_ratio(20, 400);
    Dynamic clean(spectra, 64, seed);
    clean.pulse({draw.between(3, 12), 10, period / draw.between(4, 20), draw.by_ratio(30, 150)}, period);
    const auto folded_snr = [&](bool keep_interference) {
        const SearchResult result = search_pulses(clean, {.dm_max = 30,
                                                          .min_period_s = 0.8e-3 * period,
                                                          .max_period_s = 1.2e-3 * period,
                                                          .keep_interference = keep_interference});
        double best = 0;
        for (const Candidate& row : result.candidates)
            best = row.period_s ? std::max(best, *row.snr) : best;
        return best;
    };
    INFO("seed " << seed << ": period " << period);
    const double wanted = 0.95 * folded_snr(true);
    CHECK(wanted > 20);
    CHECK(folded_snr(false) > wanted);
}

TEST_CASE("OpenCL conditions troubled spectra as the host does", "[slow]") {
    constexpr std::size_t spectra = 5000;
    const unsigned seed = GENERATE(range(0U, 8U));
    Draws draw(seed);
    const std::size_t channels = 64 + draw.below(100);
    Troubled data(Dynamic(spectra, channels, seed).pulse({draw.between(40, 90), 700, 4, 25}), spectra, channels);
    const std::string trouble = add_trouble(data, seed, {2000, 4500}, draw);
    data.change({1500, 1540}, {10, 30}, [](double, std::size_t) { return std::nan(""); });
    std::string bytes;
    for (const float value : data.values)
        bytes += static_cast<char>(std::isnan(value) ? 0 : std::lround(std::clamp(8 * value - 700, 1.0F, 255.0F)));
    const std::string rising = fil_header({{"nchans", static_cast<int>(channels)}, {"nifs", 1}, {"nbits", 8}},
                                          {{"fch1", 1502 - 2 * to_double(channels)}, {"foff", 2}, {"tsamp", 1e-3}});
    for (std::size_t first = 0; first < bytes.size(); first += channels)
        std::reverse(&bytes[first], &bytes[first] + channels);

    for (const std::string& file : {data.header + bytes_of(data.values), rising + bytes}) {
        const Scratch scratch;
        const std::unique_ptr<Recording> recording = scratch.open("a.fil", file);
        const SearchResult host = search_pulses(*recording, {.dm_max = 100});
        const SearchResult device = search_pulses(*recording, {.dm_max = 100}, verified_on_opencl);
        INFO("seed " << seed << ": " << trouble << faults(host, {}) << faults(device, {}));
        CHECK(device.verified);
        CHECK(snr_near(device, 0.7, 0.03) > 15);
        REQUIRE(device.candidates.size() == host.candidates.size());
        for (std::size_t i = 0; i < host.candidates.size(); ++i)
            CHECK(device.candidates[i].sigma == Approx(host.candidates[i].sigma).epsilon(1e-3));
        CHECK(device.outcomes.at<pulse::Outcome>().share.searched() ==
              Approx(host.outcomes.at<pulse::Outcome>().share.searched()));
    }
}

TEST_CASE("pulses in voltages keep 85% of their S/N beside steps, bursts and dips", "[slow]") {
    const unsigned seed = GENERATE(range(0U, 6U));
    Draws draw(seed);
    const Dispersed pulse{120, 30000, draw.by_ratio(20, 300), 500};
    Voltages voltages = with_pulses(Voltages(16, 32768, seed), {pulse});
    const PulseSettings settings{.dm_min = 110, .dm_max = 130, .min_width_s = 8e-6};
    const double time_s = pulse.time / 2.5e6;
    const double wanted = 0.85 * snr_near(search_pulses(voltages, settings), time_s, 1e-3);
    const double burst = draw.between(3, 6);
    const double dip = draw.between(11, 15);
    voltages.scale(draw.by_ratio(1.3, 5), draw.between(7, 10))
        .scale(draw.by_ratio(2, 30), burst, burst + draw.by_ratio(0.003, 0.03))
        .scale(draw.between(0.1, 0.7), dip, dip + draw.by_ratio(0.01, 0.5));
    SearchResult result = search_pulses(voltages, settings);
    drop_interference(result);
    INFO("seed " << seed << ": " << faults(result, {}));
    CHECK(wanted > 10);
    CHECK(snr_near(result, time_s, 1e-3) > wanted);
    CHECK(result.candidates.size() <= 2);
}

TEST_CASE("noise that the channels share is subtracted from each as far as it holds it") {
    const Dispersed pulse{200, 4000, 4, 20};
    Troubled data(Dynamic(8000, 128).pulse(pulse), 8000, 128);
    const double wanted = 0.9 * snr_near(data.searched(), 4, 0.01);
    Draws draw(1);
    std::vector<double> common(data.spectra);
    std::ranges::generate(common, [&] { return draw.normal(); });
    for (std::size_t c = 0; c < data.channels; ++c)
        data.add({c, c + 1}, [&](std::size_t at) { return common[at] * to_double(c) / 64; });
    CHECK(snr_near(data.searched(), 4, 0.01) > wanted);
    CHECK(snr_near(data.searched({.keep_interference = true}), 4, 0.01) < 0.9 * wanted);
}

TEST_CASE("a channel is masked for a faint periodic signal, but a scintillating pulsar's channels are not") {
    Troubled data(Dynamic(16000, 128), 16000, 128);
    const double period = GENERATE(37.0, 173.0, 911.0);
    data.add({40, 41}, [&](std::size_t at) { return 0.8 * std::sin(2 * std::numbers::pi * to_double(at) / period); });
    CHECK(data.searched({.dm_max = 100}).outcomes.at<pulse::Outcome>().share.masked_fraction() == Approx(1.0 / 128));

    Dynamic scintles(16000, 128);
    for (std::size_t first = 2; first < 120; first += 12)
        scintles.pulse({60, 100, period / 25 + 2, 100}, period, IndexRange{first, first + 4});
    CHECK(search_pulses(scintles, {.dm_max = 100}).outcomes.at<pulse::Outcome>().share.masked_fraction() < 0.01);
}

TEST_CASE("dead channels and blank spectra are not counted as searched, and a large share gets a warning") {
    Troubled data(Dynamic(8000, 64), 8000, 64);
    data.change({0, 8000}, {16, 32}, [](double, std::size_t) { return 7; });
    data.change({4000, 4800}, {0, 64}, [](double, std::size_t) { return std::nan(""); });
    const SearchResult result = data.searched();
    CHECK(result.candidates.empty());
    CHECK(result.outcomes.at<pulse::Outcome>().share.searched() == Approx(0.75 * 0.9).margin(0.01));
    CHECK(std::ranges::count_if(result.warnings, [](const std::string& warning) {
              return warning.starts_with("the pulse search covered only 6");
          }) == 1);
}

} // namespace
} // namespace ozma::test
