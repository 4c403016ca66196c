// Cutting a stream into segments neither loses a signal nor lists one twice.
#include "pipeline/core/number.hpp"
#include "pipeline/job/watch_job.hpp"
#include "pipeline/result/ranking.hpp"
#include "tests/support/beam.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/signals.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <fstream>
#include <thread>

namespace ozma::test {
namespace {

constexpr double spectra_a_second = 64;

JobSettings job_of(const Scratch& scratch, const std::string& name, const SearchSettings& search) {
    JobSettings job{.input = {.files = {scratch / name}}, .output = scratch / "out", .search = search, .pictures = 0};
    job.search.execution.device.kind = DeviceChoice::Kind::cpu;
    job.watch.save_bytes = 0;
    return job;
}

JobSettings job_of(const Scratch& scratch, const Voltages& voltages, SearchSettings search = {}) {
    scratch.write("a.cf32", voltages.packed());
    search.fft_size = voltages.fft_size;
    JobSettings job = job_of(scratch, "a.cf32", search);
    job.input.sample_rate_hz = spectra_a_second * to_double(voltages.fft_size);
    job.watch.segment_s = 30;
    return job;
}

struct Watched {
    explicit Watched(const JobSettings& job, const ReadClock& clock = read_system_clock) {
        const Observer observer{.warning = [&](const std::string& text) { warnings += text + '\n'; }};
        status = watch_job(
                     job, observer, [&](const live::Listed& listed) { rows.push_back(listed.row); }, clock)
                     .value();
    }

    [[nodiscard]] std::vector<Candidate> near_bin(double bin) const {
        std::vector<Candidate> own = rows;
        std::erase_if(own,
                      [&](const Candidate& row) { return std::abs(row.frequency_hz / spectra_a_second - bin) > 3; });
        return own;
    }

    [[nodiscard]] std::string text() const {
        std::string lines = warnings;
        for (const Candidate& row : rows)
            lines += fmt::format("\n{} at {:.3f} s for {:.3f}, bin {:.1f}, DM {:.1f}, sigma {:.1f}",
                                 name_of(kind_names, row.kind), row.time_s, row.width_s.value_or(0),
                                 row.frequency_hz / spectra_a_second, row.dm.value_or(0), row.sigma);
        return lines;
    }

    std::vector<Candidate> rows;
    std::string warnings;
    live::Status status;
};

TEST_CASE("a burst of any length and time is one row of a watch, with its time and length") {
    const unsigned seed = GENERATE(range(0U, 4U));
    Draws draws(seed);
    constexpr double seconds = 70.3;
    Voltages voltages(static_cast<std::size_t>(seconds * spectra_a_second), 512, seed);
    std::vector<Interval> bursts;
    for (int i = 0; i < 12; ++i) {
        const double length_s = draws.by_ratio(0.02, 6);
        // Some lie across the borders of short segments, and of long ones.
        const double start_s =
            i % 3 == 0 ? 30.0 * (1 + i % 2) - length_s / 2 : draws.between(0.5, seconds - length_s - 0.5);
        bursts.push_back({start_s, start_s + length_s});
        voltages.tone(40 * i - 230 + draws.between(0, 1), draws.by_ratio(150, 1000), start_s * spectra_a_second,
                      (start_s + length_s) * spectra_a_second);
    }
    const Scratch scratch;
    const Watched watched(job_of(scratch, voltages, {.window = Window::hann}));
    INFO(seed << watched.text());
    CHECK(watched.rows.size() == bursts.size());
    for (std::size_t i = 0; i < bursts.size(); ++i) {
        INFO(bursts[i].low << " to " << bursts[i].high << " at " << 40.0 * to_double(i) - 230);
        const std::vector<Candidate> rows = watched.near_bin(40.0 * to_double(i) - 230);
        REQUIRE(rows.size() == 1);
        const double slack_s = bursts[i].high - bursts[i].low < 0.2 ? 0.04 : 0.5;
        CHECK((rows[0].time_s > bursts[i].low - slack_s && rows[0].time_s < bursts[i].high + slack_s));
        CHECK(rows[0].width_s.value_or(0) == Approx(bursts[i].high - bursts[i].low).margin(2 * slack_s));
    }
}

TEST_CASE("a watch lists a line once, however faint, and again only after it has been gone") {
    const auto at = [](double seconds) { return seconds * spectra_a_second; };
    Voltages voltages(static_cast<std::size_t>(at(200)), 512, GENERATE(1U, 2U));
    const std::array<double, 6> snrs{0.17, 0.3, 1, 1.6, 3, 300}; // from what only long segments show, to short ones
    for (std::size_t i = 0; i < snrs.size(); ++i)
        voltages.tone(-200 + 30 * to_double(i), snrs.at(i));
    voltages.tone(20, 20, 0, 1e18, 0.003);                          // moves by 38 bins
    voltages.tone(100, 30, at(5), at(50)).tone(100, 30, at(100.2)); // comes back
    voltages.tone(150, 4);                                          // a carrier, with echoes on it
    for (const double start_s : {40.1, 43.0, 95.7})
        voltages.tone(150, 200, at(start_s), at(start_s + 1.3));
    const Scratch scratch;
    const Watched watched(job_of(scratch, voltages));
    INFO(watched.text());
    for (std::size_t i = 0; i < snrs.size(); ++i)
        CHECK(watched.near_bin(-200 + 30 * to_double(i)).size() == 1);
    CHECK(watched.near_bin(22).size() == 1);
    REQUIRE(watched.near_bin(100).size() == 2);
    CHECK(watched.near_bin(100)[1].time_s == Approx(100.2).margin(0.5));
    CHECK(watched.near_bin(150).size() == 4);
    CHECK(watched.rows.size() == snrs.size() + 7);
}

TEST_CASE("a wide line on a curved band is one row of a watch, though its shape passes in only some segments",
          "[slow]") {
    constexpr double height = 0.1;
    Voltages voltages(64 * 16, 32768);
    voltages.filter([&](double cycles) {
        const double line = 1 + height * std::exp(-std::pow((cycles - 0.17) / 0.019, 2) / 2);
        return std::sqrt(line * (1 + 0.05 * std::cos(12 * cycles)) / (1 + std::pow(cycles / 0.46, 12)));
    });
    const Scratch scratch;
    JobSettings job = job_of(scratch, voltages);
    job.search.fft_size = 1024;
    job.watch.segment_s = 9;
    const Watched watched(job);
    INFO(watched.text());
    REQUIRE(watched.rows.size() == 1);
    CHECK(watched.rows[0].frequency_hz / *job.input.sample_rate_hz == Approx(0.17).margin(0.01));
    CHECK_FALSE(watched.rows[0].width_s);
}

TEST_CASE("a watch lists a track once, though it runs through many segments") {
    Voltages voltages(64 * 100, 512);
    voltages.tone(-100, 2, 0, 1e18, 3.0 / 64 / 64).tone(50, 2, 64 * 60, 1e18, -1.0 / 64 / 64);
    const Scratch scratch;
    JobSettings job = job_of(scratch, voltages, {.searches = {"drift"}});
    job.search.fft_size.reset();
    job.watch.segment_s = 20;
    const Watched watched(job);
    INFO(watched.text());
    REQUIRE(watched.rows.size() == 2);
    CHECK(watched.rows[0].drift_hz_per_s == Approx(3).margin(0.1));
    CHECK(watched.rows[1].drift_hz_per_s == Approx(-1).margin(0.1));
    CHECK(watched.rows[1].time_s == Approx(60).margin(1));
}

TEST_CASE("a watch gives each pulse of a recording once, wherever a segment's border cuts its sweep", "[slow]") {
    const unsigned seed = GENERATE(range(0U, 3U));
    Draws draws(seed);
    SurveyBeam beam(std::size_t{1} << 17, 32, seed);
    const double period_s = draws.between(0.9, 1.3);
    double phase = draws.between(0, 1);
    for (const double snr : {100.0, 5000.0}) // in turns, so that no bright pulse swallows a faint one
        beam.add({.period_s = period_s,
                  .dm = draws.between(100, 900),
                  .duty = draws.by_ratio(2e-3, 1e-2),
                  .snr = snr,
                  .phase = phase += 0.5});
    const Scratch scratch;
    scratch.write("a.fil", beam.fil());
    const SearchSettings settings{.searches = {"pulse"}, .own = ByType::of(PulseSettings{.min_width_s = 1e-3})};
    const JobSettings job = job_of(scratch, "a.fil", settings);
    const Watched watched(job);
    const std::vector<Candidate> wanted = search(*open_recording(job.input), job.search).candidates;
    INFO(seed << watched.text());
    // Bits of the bright pulses are masked where a chunk's border cuts them, and give flagged rows.
    REQUIRE(std::ranges::count_if(wanted, std::not_fn(is_interference)) > 24);
    for (const auto& [some, others] : {std::tie(wanted, watched.rows), std::tie(watched.rows, wanted)})
        for (const Candidate& pulse : some) {
            if (is_interference(pulse))
                continue;
            INFO(pulse.time_s << " s, DM " << *pulse.dm << ", S/N " << *pulse.snr);
            const auto is_same = [&](const Candidate& row) {
                return std::abs(row.time_s - pulse.time_s) < 0.01 && std::abs(*row.dm - *pulse.dm) < 50;
            };
            REQUIRE(std::ranges::count_if(others, is_same) == 1);
            const Candidate& row = *std::ranges::find_if(others, is_same);
            CHECK(*row.snr > 0.8 * *pulse.snr);
            CHECK(std::ranges::count(row.flags, Flag::edge) == std::ranges::count(pulse.flags, Flag::edge));
        }
}

// By this clock, a pipe that is filled as fast as can be seems to come in real time, and the search to be very slow.
TEST_CASE("a search that cannot keep up skips ahead, counts what it skips, and keeps the time axis") {
    const Scratch scratch;
    Voltages voltages(64 * 20, 512);
    const std::string noise = voltages.packed();
    const std::string last = voltages.tone(100, 200, 64 * 19.75, 64 * 19.75 + 1).packed();
    JobSettings job = job_of(scratch, voltages);
    job.input.files = {scratch / "in.cf32"};
    job.input.start_time = parse_time("2024-08-12");
    job.search.execution.verify = true;
    job.watch.segment_s = 3;
    REQUIRE(mkfifo(job.input.files[0].c_str(), 0600) == 0);
    const std::jthread feeder([&] {
        std::ofstream pipe(job.input.files[0]);
        for (int i = 0; i < 50; ++i)
            pipe << (i < 49 ? noise : last);
    });
    std::atomic<std::uint64_t> readings = 0;
    const Watched watched(
        job, [&] { return Instant{.steady_s = 10 * to_double(readings++), .utc = *job.input.start_time}; });
    INFO(watched.text());
    const live::SearchStatus& search = watched.status.searches.at(0);
    CHECK(search.skipped_s > 0);
    CHECK(search.searched_s + search.skipped_s == Approx(1000));
    double listed_s = 0;
    for (const Row& gap : read_csv(scratch / "out/gaps.csv"))
        listed_s += gap.at("search") == search.name && gap.at("cause") == "too slow" ? number(gap, "missing_s") : 0;
    CHECK(listed_s == Approx(search.skipped_s).epsilon(1e-4));
    CHECK_CONTAINS(watched.warnings, "too slow");
    REQUIRE(watched.rows.size() == 1);
    CHECK(watched.rows[0].time_s == Approx(999.758).margin(0.001));
}

} // namespace
} // namespace ozma::test
