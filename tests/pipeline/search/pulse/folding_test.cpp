// Folding on the real sky: troubled noise, bright and interfering sources, and the errors that it states.
#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/troubled.hpp"

#include <fmt/core.h>

#include <numbers>

namespace ozma::test {
namespace {

// Single pulses are sought at one width only, which saves most of their time.
PulseSettings folding(double dm_max, double min_period, double max_period) {
    return {
        .dm_max = dm_max, .min_width_s = 0.064, .min_period_s = min_period / 1000, .max_period_s = max_period / 1000};
}

const SearchSettings few_alarms{.false_alarms = 1e-4};

bool has_flag(const Candidate& row, Flag flag) {
    return std::ranges::count(row.flags, flag) > 0;
}

struct Folded {
    explicit Folded(SearchResult result) : rows(std::move(result.candidates)) {
        std::erase_if(rows, [](const Candidate& row) { return row.kind != Kind::periodic; });
        for (const Candidate& row : rows)
            text += fmt::format(" {:.4f} ms at DM {:.1f}, S/N {:.1f}{}{};", *row.period_s * 1000, *row.dm, *row.snr,
                                has_flag(row, Flag::edge) ? ", edge" : "", has_flag(row, Flag::rfi) ? ", rfi" : "");
    }

    // The row at a period in spectra, which must be there.
    [[nodiscard]] const Candidate& at(double period) const {
        const auto row = std::ranges::find_if(
            rows, [&](const Candidate& one) { return std::abs(*one.period_s * 1000 / period - 1) < 2e-3; });
        INFO("no row at " << period << " ms in" << text);
        REQUIRE(row != rows.end());
        return *row;
    }
    [[nodiscard]] std::size_t unflagged() const {
        return rows.size() - static_cast<std::size_t>(std::ranges::count_if(
                                 rows, [](const Candidate& row) { return has_flag(row, Flag::rfi); }));
    }

    std::vector<Candidate> rows;
    std::string text;
};

// Adds a random walk to all channels, whose power at DM 0 equals the white noise's at `knee` cycles a spectrum.
void add_red_noise(Dynamic& spectra, std::size_t length, std::size_t channels, double knee, Draws& draws) {
    const double step = 2 * std::numbers::pi * knee / std::sqrt(to_double(channels));
    std::vector<double> walk(length);
    for (std::size_t i = 1; i < length; ++i)
        walk[i] = (1 - 1e-4) * walk[i - 1] + step * draws.normal();
    spectra.add({0, length}, {0, channels}, [&](std::size_t spectrum) { return walk[spectrum]; });
}

// What a Gaussian's best boxcar keeps of its S/N in such noise, once that is whitened. Dedispersion smooths the walk.
double whitened_fraction(double period, double width, double knee, double sweep) {
    double clean = 0;
    double whitened = 0;
    for (double frequency = 1 / period; frequency < 0.5; frequency += 1 / period) {
        const double power = std::exp(-std::pow(2 * std::numbers::pi * frequency * width / 2.355, 2));
        const double angle = std::numbers::pi * frequency * sweep;
        clean += power;
        whitened += power / std::hypot(1, knee / frequency * std::sin(angle) / angle);
    }
    return whitened / clean;
}

TEST_CASE("a pulsar keeps its S/N among random troubles, which make no false ones", "[slow]") {
    constexpr std::size_t length = 40000;
    constexpr std::size_t channels = 32;
    constexpr IndexRange band{0, channels};
    const unsigned seed = GENERATE(range(0U, 12U));
    Draws draws(seed);
    Dynamic spectra(length, channels, seed);
    const double period = draws.by_ratio(210, 950);
    const Dispersed pulsar{draws.between(200, 380), draws.between(0, period), period * draws.by_ratio(0.015, 0.05),
                           draws.between(14, 22)};
    spectra.pulse(pulsar, period);
    const PulseSettings settings = folding(450, 200, 1000);
    double wanted = *Folded(search_pulses(spectra, settings)).at(period).snr;

    // Each seed has one kind of trouble for certain.
    std::string troubles;
    auto has = [&, kind = 0U](const char* name) mutable {
        const bool is_drawn = draws.between(0, 1) < 0.3 || seed % 6 == kind;
        ++kind;
        troubles += is_drawn ? name : "";
        return is_drawn;
    };
    const auto add_level = [&](std::size_t spectra_count, IndexRange some, double level) {
        const std::size_t first = draws.below(length);
        spectra.add({first, std::min(first + spectra_count, length)}, some, [&](std::size_t) { return level; });
    };
    for (int count = has(" steps") ? 3 : 0; count > 0; --count)
        add_level(length, band, draws.between(-2, 2));
    for (int count = has(" bursts") ? 20 : 0; count > 0; --count)
        add_level(1 + draws.below(20), band, draws.by_ratio(0.1, 20));
    for (int count = has(" dips") ? 6 : 0; count > 0; --count) {
        const std::size_t first = draws.below(channels - 8);
        add_level(20 + draws.below(200), {first, first + 8}, -draws.by_ratio(0.5, 10));
    }
    std::size_t sources = 1;
    if (has(" neighbour")) {
        const double other = period * (draws.below(2) == 0 ? draws.between(0.4, 0.95) : draws.between(1.05, 1.6));
        spectra.pulse({draws.between(100, 400), 0, other * 0.02, draws.by_ratio(50, 1000)}, other);
        ++sources;
    }
    if (has(" red")) {
        const double knee = draws.by_ratio(1e-3, 8e-3);
        add_red_noise(spectra, length, channels, knee, draws);
        wanted *= whitened_fraction(period, pulsar.width, knee, pulsar.dm * spectra.sweep());
    }
    Troubled troubled(spectra, length, channels);
    if (const std::size_t first = draws.below(channels - 2); has(" dead"))
        troubled.change({draws.below(length), length}, {first, first + 2}, [](double, std::size_t) { return 0; });
    const Folded found(troubled.searched(settings));

    INFO("seed " << seed << ":" << troubles << "; period " << period << ", DM " << pulsar.dm << ";" << found.text);
    CHECK(*found.at(period).snr > 0.85 * wanted);
    CHECK(!has_flag(found.at(period), Flag::rfi));
    CHECK(found.unflagged() <= sources + 1);
}

TEST_CASE("strong bursts that are not masked cost a pulsar only the data that they touch", "[slow]") {
    constexpr std::size_t length = 40000;
    constexpr std::size_t channels = 16;
    constexpr unsigned seeds = 18;
    double mean_kept = 0;
    for (unsigned seed = 0; seed < seeds; ++seed) {
        Draws draws(seed);
        Dynamic spectra(length, channels, seed);
        const double period = draws.by_ratio(210, 950);
        Dispersed pulsar{draws.between(400, 760), draws.between(0, period), period * draws.by_ratio(0.015, 0.05),
                         draws.between(14, 22)};
        // A third of the pulsars are faint, a third are bright, and a third have a giant pulse in every third turn.
        spectra.pulse({pulsar.dm, pulsar.time, pulsar.width, pulsar.energy * (seed % 3 == 1 ? 10 : 1)}, period);
        for (; seed % 3 == 2 && pulsar.time < length; pulsar.time += period * to_double(2 + draws.below(3)))
            spectra.pulse({pulsar.dm, pulsar.time, pulsar.width, 20 / std::pow(draws.between(0, 1), 0.7)});
        const PulseSettings settings = folding(900, period / 1.1, period * 1.1);
        const double clean = *Folded(search_pulses(spectra, settings, few_alarms)).at(period).snr;
        INFO("seed " << seed << ": period " << period << ", DM " << pulsar.dm << ", S/N " << clean);
        CHECK(clean == Approx(spectra.folded_snr(pulsar.dm, period)).epsilon(0.12));

        for (int count = 0; count < 20; ++count) {
            const std::size_t first = draws.below(channels - 4);
            // Most are smeared at the pulsar's DM. One that is not, and falls on a pulse, is a giant pulse.
            const double dm = pulsar.dm + draws.between(150, 350) * (count % 4 < 2 ? -1 : 1);
            spectra.pulse({dm, draws.between(0, length), draws.by_ratio(2, 60), draws.by_ratio(30, 10000)}, 0,
                          count % 2 == 0 ? IndexRange{0, channels} : IndexRange{first, first + 4});
        }
        const Folded found(search_pulses(spectra, settings, few_alarms));
        INFO(found.text);
        CHECK(found.rows.size() == 1);
        CHECK(*found.at(period).snr == Approx(clean).epsilon(0.15));
        CHECK(found.at(period).flags.empty());
        mean_kept += *found.at(period).snr / clean / seeds;
    }
    CHECK(mean_kept == Approx(1).epsilon(0.05));
}

TEST_CASE("folding gives about its share of the false alarms, in white noise and in red", "[slow]") {
    const auto [length, channels, min_period, max_period, knee] =
        GENERATE(table<std::size_t, std::size_t, double, double, double>({{100000, 1, 5, 50, 0},
                                                                          {40000, 16, 200, 600, 0},
                                                                          {120000, 1, 1000, 4000, 0},
                                                                          {100000, 1, 100, 2000, 2e-3}}));
    Draws draws(1);
    Dynamic spectra(length, channels);
    if (knee > 0)
        add_red_noise(spectra, length, channels, knee, draws);
    const PulseSettings settings = folding(300, min_period, max_period);
    const SearchResult result = search_pulses(spectra, settings, {.false_alarms = 100});
    INFO("periods from " << min_period);
    CHECK(!result.truncated);
    CHECK(Folded(result).rows.size() >= 13); // folding's share is 50
    CHECK(Folded(result).rows.size() <= 100);
    CHECK(Folded(search_pulses(spectra, settings)).rows.empty());
}

TEST_CASE("the errors of a pulsar's period and DM are honest, whether it is faint or bright", "[slow]") {
    constexpr unsigned pulsars = 30;
    const double snr = GENERATE(11.0, 400.0);
    double period_variance = 0;
    double dm_variance = 0;
    for (unsigned seed = 0; seed < pulsars; ++seed) {
        Draws draws(seed);
        Dynamic spectra(8000 + draws.below(8000), 16 + draws.below(48), seed);
        const double period = draws.by_ratio(20, 500);
        const double width = std::max(period * draws.by_ratio(0.01, 0.1), 1.5);
        const double dm = draws.between(1.5, 3) * width / spectra.sweep();
        PulseSettings settings = folding(dm * draws.between(1.5, 2), period / 1.1, period * 1.1);
        settings.channel_dm = dm;
        INFO("seed " << seed << ": period " << period << ", width " << width << ", DM " << dm);
        const Folded found(search_pulses(spectra.pulse({dm, draws.between(0, period), width, snr}, period), settings));
        const Candidate& row = found.at(period);
        INFO(found.text);
        CHECK(row.flags.empty());
        period_variance += std::pow((*row.period_s - period / 1000) / *row.period_error_s, 2) / pulsars;
        dm_variance += std::pow((*row.dm - dm) / *row.dm_error, 2) / pulsars;
    }
    INFO("S/N " << snr);
    CHECK(std::sqrt(period_variance) == Approx(1).margin(0.4));
    CHECK(std::sqrt(dm_variance) == Approx(1).margin(0.4));
}

TEST_CASE("a fast pulsar is not taken for a high harmonic of a bright, slow one") {
    Dynamic spectra(40000, 16);
    PulseSettings settings = folding(200, 50, 9000);
    settings.fold_bins = 64;
    const double alone =
        *Folded(search_pulses(spectra.pulse({120, 20, 5, 20}, 89.3), settings, few_alarms)).at(89.3).snr;
    const Folded folded(search_pulses(spectra.pulse({100, 500, 200, 60}, 7300), settings, few_alarms));
    CHECK(*folded.at(7300).snr > 40);
    CHECK(*folded.at(89.3).snr > 0.8 * alone);
}

TEST_CASE("a bright pulsar is one row with a direct fold's S/N, however few or unequal its pulses are", "[slow]") {
    const unsigned seed = GENERATE(range(0U, 12U));
    Draws draws(seed);
    constexpr std::size_t length = 16000;
    Dynamic spectra(length, 16, seed);
    const double period = draws.by_ratio(100, 2500);
    const double width = period * draws.by_ratio(0.015, 0.12);
    const double dm = draws.between(1, 2) * width / spectra.sweep();
    const double pulse_snr = draws.by_ratio(10, 200);
    const bool varies = seed % 2 == 1;
    for (double time = draws.between(0, period); time < length; time += period)
        spectra.pulse({dm, time, width, pulse_snr * (varies ? draws.between(0, 2) : 1)});
    PulseSettings settings = folding(2 * dm, period / 1.5, period * 1.5);
    settings.channel_dm = dm;
    const Folded found(search_pulses(spectra, settings, few_alarms));
    INFO("seed " << seed << ": period " << period << ", width " << width << ", DM " << dm << ";" << found.text);
    CHECK(found.rows.size() == 1);
    CHECK(*found.at(period).snr == Approx(spectra.folded_snr(dm, period)).epsilon(0.12));
    CHECK(*found.at(period).dm == Approx(dm).margin(4 * *found.at(period).dm_error));
    CHECK(found.at(period).flags.empty());
}

TEST_CASE("hum and a blinking channel are flagged at their own periods, and a pulsar beside them is not") {
    constexpr std::size_t length = 30000;
    constexpr double hum = 19.97;
    constexpr double blink = 437.1;
    Dynamic spectra(length, 32);
    spectra.pulse({200, 100, 10, 14}, 337.7).pulse({0, 3, 3, 80}, hum).pulse({0, 50, 20, 90}, blink, {{9, 10}});
    PulseSettings settings = folding(400, 100, 1000);
    settings.keep_interference = true;
    const Folded found(search_pulses(spectra, settings));
    INFO(found.text);
    CHECK(found.rows.size() == 3);
    CHECK(found.at(337.7).flags.empty());
    CHECK(found.at(hum).flags == std::vector{Flag::edge, Flag::rfi});
    CHECK(has_flag(found.at(blink), Flag::rfi));

    const Folded series(search_pulses(Dynamic(length, 1).pulse({0, 3, 3, 40}, hum), folding(0, 100, 1000)));
    CHECK(series.rows.size() == 1);
    CHECK(has_flag(series.at(hum), Flag::rfi));
}

TEST_CASE("hum whose frequency wanders is one flagged row") {
    constexpr std::size_t length = 30000;
    Dynamic spectra(length, 16);
    spectra.add({0, length}, {0, 16}, [](std::size_t spectrum) {
        const double turns = to_double(spectrum) / 20 + 0.15 * std::sin(to_double(spectrum) / 4000);
        return std::pow(std::max(std::sin(2 * std::numbers::pi * turns), 0.0), 8);
    });
    PulseSettings settings = folding(600, 100, 400);
    settings.keep_interference = true;
    const Folded found(search_pulses(spectra, settings, few_alarms));
    INFO(found.text);
    CHECK(found.rows.size() == 1);
    CHECK(has_flag(found.at(20), Flag::rfi));
}

TEST_CASE("a pulsar beyond the searched periods is one row at its own period, flagged as at the edge") {
    const unsigned seed = GENERATE(range(0U, 8U));
    Draws draws(seed);
    const bool is_fast = seed % 4 != 0;
    const double period = is_fast ? draws.by_ratio(5, 60) : draws.between(450, 1500);
    const double width = std::clamp(period / 10, 1.0, 8.0);
    Dynamic spectra(20000, 16, seed);
    const double dm = 3 * width / spectra.sweep();
    spectra.pulse({dm, draws.between(0, period), width, draws.by_ratio(45, 300)}, period);
    const Folded found(search_pulses(spectra, folding(2 * dm, 100, 400), few_alarms));
    INFO("seed " << seed << ": period " << period << ";" << found.text);
    CHECK(found.rows.size() == 1);
    CHECK(found.at(period).flags == std::vector{Flag::edge});
}

TEST_CASE("a pulsar beyond the searched DMs is flagged as at the edge, and an interpulse does not halve a period") {
    Dynamic spectra(20000, 32);
    spectra.pulse({200, 100, 8, 40}, 337.7).pulse({200, 100 + 337.7 / 2, 8, 22}, 337.7);
    const auto flags_with = [&](double dm_min, double dm_max) {
        PulseSettings settings = folding(dm_max, 150, 400);
        settings.dm_min = dm_min;
        const Folded found(search_pulses(spectra, settings));
        CHECK(found.rows.size() == 1);
        return found.at(337.7).flags;
    };
    CHECK(flags_with(0, 180) == std::vector{Flag::edge});
    CHECK(flags_with(220, 400) == std::vector{Flag::edge});
    CHECK(flags_with(150, 250).empty());
}

TEST_CASE("OpenCL folds as the host does, a bright pulsar and a faint one") {
    Dynamic spectra(20000, 16);
    spectra.pulse({40, 100, 6, 80}, 337.7).pulse({70, 30, 4, 13}, 151.3);
    const Folded host(search_pulses(spectra, folding(100, 120, 400)));
    const SearchResult result = search_pulses(spectra, folding(100, 120, 400), verified_on_opencl);
    CHECK(result.verified);
    const Folded device(result);
    CHECK(device.rows.size() == host.rows.size());
    for (const double period : {337.7, 151.3}) {
        CHECK(*device.at(period).snr == Approx(*host.at(period).snr).epsilon(1e-3));
        CHECK(*device.at(period).period_s == Approx(*host.at(period).period_s).epsilon(1e-6));
    }
}

TEST_CASE("a device that folds wrongly is caught, even where it would only have missed a pulsar") {
    const std::string kernel = GENERATE("level_turns", "join_turns", "find_fold_peaks");
    const Scratch folder;
    folder.write("a.fil", Dynamic(8000, 4).pulse({10, 30, 4, 14}, 151.3).fil());
    const Outcome outcome = succeed(folder,
                                    "search a.fil --search pulse --dm-max 20 --min-period 0.12 --max-period 0.2 "
                                    "--pictures 0 --device opencl -o out",
                                    "LD_PRELOAD='" OZMA_FAULTY_DRIVER "' OZMA_SKIPPED_KERNEL=" + kernel);
    CHECK_CONTAINS(outcome.err, "a fold");
    CHECK_CONTAINS(outcome.out, "on FFTW");
    CHECK_CONTAINS(outcome.out, "periodic");
}

// The series has 2^19 bins, which take 2 MB.
TEST_CASE("folding keeps to a GPU's largest buffer, and is left to the host if no series fits", "[slow]") {
    const auto [largest, is_on_device] = GENERATE(table<std::string, bool>({{"3M", true}, {"2M", false}}));
    const Scratch folder;
    folder.write("a.fil", Dynamic(1 << 19, 1).pulse({0, 30, 4, 14}, 151.3).fil());
    const Outcome outcome = succeed(folder,
                                    "search a.fil --search pulse --channel-dm 0 --min-period 0.15 --max-period 0.153 "
                                    "--pictures 0 --timings --device opencl -o out",
                                    "LD_PRELOAD='" OZMA_IMITATED_GPU "' OZMA_IMITATE=small,largest_buffer=" + largest);
    CHECK_CONTAINS(outcome.out, "on imitated small");
    CHECK_CONTAINS(outcome.out, "periodic");
    CHECK((outcome.out.find("join_turns") != std::string::npos) == is_on_device);
}

} // namespace
} // namespace ozma::test
