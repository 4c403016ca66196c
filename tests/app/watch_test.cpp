// `ozma watch` as a user meets it: its folder, its alerts, and how it ends and goes on.
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/signals.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace ozma::test {
namespace {

// A spectrum lasts 1/64 s, and a bin is 16 Hz wide.
const std::string watched = " --format cs8 --sample-rate 16384 --center-frequency 1MHz --fft-size 256 --device cpu ";

// A line, and a burst every 4 s from 2 s on.
std::string line_and_bursts(std::size_t seconds, unsigned seed = 1) {
    Voltages voltages(64 * seconds, 256, seed);
    voltages.tone(40, 12);
    for (std::size_t second = 2; second < seconds; second += 4)
        voltages.tone(-70, 150, 64.0 * static_cast<double>(second) + 9, 64.0 * static_cast<double>(second) + 11);
    return voltages.packed(Format::cs8);
}

nlohmann::json status_in(const Scratch& scratch, const std::string& folder = "out") {
    return nlohmann::json::parse(read_file(scratch / folder / "status.json"));
}

// Shell text that feeds a file to a watch of the named pipe "in", which stays open, and then does something to it.
Outcome with_open_pipe(const Scratch& scratch, const std::string& arguments, const std::string& until,
                       const std::string& then) {
    scratch.write("drive", fmt::format(R"(rm -f in; mkfifo in
env --default-signal=INT "$@" watch in {} &
exec 3>in; cat a.cs8 >&3
for i in $(seq 3000); do {} && break; sleep 0.02; done
{} $!; wait $!)",
                                       arguments, until, then));
    return run_ozma(scratch, "", "sh drive");
}

TEST_CASE("a watch lists its candidates with UTC, prints them as JSON, and gives each to a program") {
    const Scratch scratch;
    scratch.write("a.cs8", line_and_bursts(12));
    permissions(scratch.write("my $(alert); x", "#!/bin/sh\ncat >>told\necho noise\n"),
                std::filesystem::perms::owner_all);
    const Outcome outcome = succeed(
        scratch,
        "watch -" + watched + "--start-time 2024-08-12T23:59:55Z --json --on-candidate './my $(alert); x' -o out",
        "cat a.cs8 |");
    const std::vector<Row> rows = read_csv(scratch / "out/candidates.csv");
    REQUIRE(rows.size() == 4);
    CHECK(rows[1].at("utc").starts_with("2024-08-13T00:00:01.1"));
    const std::string told = read_file(scratch / "told");
    const std::vector<std::string_view> lines = split(trimmed(outcome.out), '\n');
    REQUIRE(lines.size() == rows.size());
    CHECK(told.size() == outcome.out.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
        const nlohmann::json row = nlohmann::json::parse(lines[i]);
        CHECK(row["number"] == i + 1);
        CHECK(row["utc"] == rows[i].at("utc"));
        CHECK(row["frequency_hz"] == number(rows[i], "frequency_hz"));
        CHECK(row["dm"].is_null());
        CHECK(equivalent(std::filesystem::path(row["samples"].get<std::string>()),
                         scratch / "out" / rows[i].at("samples")));
        CHECK_CONTAINS(told, std::string(lines[i]));
    }
    const std::string report = read_file(scratch / "out/report.html");
    for (const char* const part :
         {"4 candidates", "Waterfall", "Events by the hour", "Lost data", "Load", "id=\"candidate-4\""})
        CHECK_CONTAINS(report, part);
    CHECK(report.find("refresh") == std::string::npos);
}

TEST_CASE("a watch's timings stay out of its JSON and its job file") {
    const Scratch scratch;
    scratch.write("a.cs8", line_and_bursts(4));
    const Outcome outcome = succeed(scratch, "watch a.cs8" + watched + "--json --timings -o out");
    CHECK_CONTAINS(outcome.err, "peaks: baselines");
    for (const std::string_view line : split(trimmed(outcome.out), '\n'))
        CHECK(nlohmann::json::accept(line));
    CHECK(read_file(scratch / "out/job.yaml").find("timings") == std::string::npos);
}

TEST_CASE("a program that hangs or fails does not hold up a watch") {
    const Scratch scratch;
    scratch.write("a.cs8", line_and_bursts(48));
    // Each waits until all 13 rows are listed.
    permissions(
        scratch.write(
            "alert",
            "#!/bin/sh\nuntil [ $(wc -l <out/candidates.csv) = 14 ]; do sleep 0.05; done\necho >>ran\nexit 7\n"),
        std::filesystem::perms::owner_all);
    const Outcome outcome = succeed(scratch, "watch a.cs8" + watched + "--on-candidate ./alert -o out");
    CHECK(read_file(scratch / "ran").size() == 13);
    CHECK_CONTAINS(outcome.err, "alert ended with status 7");
    CHECK(outcome.err.find("status 7") == outcome.err.rfind("status 7"));
}

TEST_CASE("saved samples give their candidate again, and the oldest make room within the budget") {
    const Scratch scratch;
    scratch.write("a.cs8", line_and_bursts(60));
    scratch.write("out/samples/mine.txt", std::string(500000, 'x'));
    succeed(scratch, "watch a.cs8" + watched + "--save-budget 100kB -o out");
    const std::vector<Row> rows = read_csv(scratch / "out/candidates.csv");
    std::uintmax_t bytes = 0;
    for (const auto& entry : std::filesystem::directory_iterator(scratch / "out/samples"))
        bytes += entry.file_size();
    CHECK(bytes > 560000);
    CHECK(bytes <= 600000);
    CHECK_FALSE(exists(scratch / "out" / rows.front().at("samples")));
    succeed(scratch, "search out/" + rows.back().at("samples") + " --fft-size 256 --device cpu -o again");
    const std::vector<Row> again = read_csv(scratch / "again/candidates.csv");
    const auto spike = std::ranges::find(again, "spike", [](const Row& row) { return row.at("kind"); });
    REQUIRE(spike != again.end());
    for (const char* const column : {"utc", "frequency_hz", "power"})
        CHECK(spike->at(column) == rows.back().at(column));

    for (const char* const option : {"--save-budget 0", "--save-sigma 1000"}) {
        succeed(scratch, "watch a.cs8" + watched + option + " --overwrite -o out");
        CHECK(read_csv(scratch / "out/candidates.csv").back().at("samples").empty());
        CHECK(std::distance(std::filesystem::directory_iterator(scratch / "out/samples"), {}) == 1);
    }
}

TEST_CASE("Ctrl-C and SIGTERM finish what has arrived, with status 0") {
    const Scratch scratch;
    std::string samples = line_and_bursts(7);
    samples.resize(2 * 256 * (64 * 6 + 14)); // the last burst is in a segment that is not yet full
    scratch.write("a.cs8", samples);
    const Outcome outcome = with_open_pipe(scratch, watched + "--start-time 2024-08-12 -o out",
                                           "grep -qs refresh out/report.html", GENERATE("kill -INT", "kill -TERM"));
    INFO(outcome.err);
    CHECK(outcome.status == 0);
    CHECK(read_csv(scratch / "out/candidates.csv").size() == 3);
    const nlohmann::json status = status_in(scratch);
    CHECK(status["running"] == false);
    CHECK(status["searches"][0]["searched_s"] == Approx(6 + 14.0 / 64));
}

// The first segment lasts 3.9 s, and answers for its first 1.8 s. The pipe then stays open, and no second one is
// filled.
TEST_CASE("a watch lists a strong pulse once its own sweep has come, but not the start of a longer sweep") {
    const Scratch scratch;
    scratch.write("a.cs8", Dynamic(4500, 32).pulse({500, 3000, 4, 40}).pulse({9000, 3500, 4, 2000}).fil());
    with_open_pipe(scratch, "--format fil --search pulse --dm-max 11500 --device cpu -o out",
                   "grep -qs ^pulse out/candidates.csv", "sleep 0.5; kill -KILL");
    const std::vector<Row> rows = read_csv(scratch / "out/candidates.csv");
    REQUIRE(rows.size() == 1);
    CHECK(number(rows[0], "dm") == Approx(500).margin(20));
    CHECK(number(rows[0], "time_s") == Approx(3).margin(0.005));
}

TEST_CASE("a watch that is killed keeps its rows, and goes on in the same folder") {
    const Scratch scratch;
    scratch.write("a.cs8", line_and_bursts(16));
    const std::string first_run = watched + "--start-time 2024-08-12T10:00:00Z -o out";
    with_open_pipe(scratch, first_run, R"(grep -qs '"candidates": 5' out/status.json)", "kill -KILL");
    const std::string listed = read_file(scratch / "out/candidates.csv");
    REQUIRE(read_csv(scratch / "out/candidates.csv").size() == 5);
    check_refused(scratch, "watch a.cs8" + first_run, "give --resume");
    check_refused(scratch, "watch a.cs8" + first_run + " --resume --window hann", "another window");

    // The same samples again add nothing. A line that a power cut left unfinished goes.
    scratch.write("out/candidates.csv", listed + "spike,0,15.9");
    succeed(scratch, "watch a.cs8" + first_run + " --resume");
    CHECK(read_file(scratch / "out/candidates.csv") == listed);

    scratch.write("b.cs8", line_and_bursts(12, 2));
    scratch.write("job.yaml", "input: b.cs8\nsample_rate: 16384\ncenter_frequency: 1MHz\nfft_size: 256\noutput: out\n");
    succeed(scratch, "watch job.yaml --device cpu --start-time 2024-08-12T10:05:00Z --resume");
    CHECK(read_file(scratch / "out/candidates.csv").starts_with(listed));
    const std::vector<Row> rows = read_csv(scratch / "out/candidates.csv");
    REQUIRE(rows.size() == 8); // the line is not listed anew
    CHECK(number(rows[5], "time_s") == Approx(302.15).margin(0.02));
    const std::vector<Row> gaps = read_csv(scratch / "out/gaps.csv");
    REQUIRE(gaps.size() == 1);
    CHECK(
        (gaps[0].at("cause") == "not running" && gaps[0].at("time_s") == "16.000" && gaps[0].at("missing_s") == "284"));
    CHECK_CONTAINS(read_file(scratch / "out/report.html"), "8 candidates");
}

TEST_CASE("a device that fails in a watch hands over to FFTW, and no row is lost") {
    const Scratch scratch;
    scratch.write("a.cs8", line_and_bursts(24));
    succeed(scratch, "watch a.cs8" + watched + "-o host");
    const Outcome outcome = succeed(scratch, "watch a.cs8" + replaced(watched, "cpu", "opencl") + "-o out",
                                    "LD_PRELOAD='" OZMA_FAULTY_DRIVER "' OZMA_GOOD_LAUNCHES=100");
    CHECK_CONTAINS(outcome.err, "disagrees with FFTW");
    CHECK(outcome.err.find("disagrees") == outcome.err.rfind("disagrees"));
    CHECK(status_in(scratch)["device"] == "FFTW");
    const std::vector<Row> rows = read_csv(scratch / "out/candidates.csv");
    const std::vector<Row> wanted = read_csv(scratch / "host/candidates.csv");
    REQUIRE(rows.size() == wanted.size());
    for (std::size_t i = 0; i < rows.size(); ++i)
        CHECK((rows[i].at("time_s") == wanted[i].at("time_s") && rows[i].at("bin") == wanted[i].at("bin")));
}

TEST_CASE("a watch refuses what it cannot do at once, and spares what is not its own") {
    const Scratch scratch;
    scratch.write("a.cs8", line_and_bursts(3));
    const std::string line = "watch a.cs8" + watched;
    check_refused(scratch, line + "--search pulsar -o out", "takes a whole recording");
    check_refused(scratch, line + "--search pulse --dm-max 0 --min-period 1 -o out", "not searched for periods");
    check_refused(scratch, line + "--on-candidate 'mail me' -o out", "put arguments into a script");
    check_refused(scratch, line + "--on-candidate a.cs8 -o out", "chmod +x");
    check_refused(scratch, line + "--segment 24h --memory 1GB -o out", "lower --segment");
    check_refused(scratch, line + "--memory 50MB -o out", "raise --memory");
    check_refused(scratch, "search udp://127.0.0.1:1 -o out", "use 'ozma watch'");
    CHECK_FALSE(exists(scratch / "out"));

    succeed(scratch, "search a.cs8" + watched + "-o searched");
    check_refused(scratch, line + "--overwrite -o searched", "holds the result of a search");
    scratch.write("mine/candidates.csv", "mine");
    check_refused(scratch, line + "--overwrite -o mine", "would be replaced");
    succeed(scratch, line + "-o out");
    scratch.write("out/candidates.csv", "kind;channel\r\n");
    check_refused(scratch, line + "--resume -o out", "has been changed");
    CHECK(read_file(scratch / "out/candidates.csv") == "kind;channel\r\n");
}

TEST_CASE("a long watch of noise gives about its allowance, in the memory of a short one", "[slow]") {
    const Scratch scratch;
    const auto watch_for = [&](std::size_t minutes) {
        succeed(scratch, fmt::format("simulate -o a.cs8 --sample-rate 16384 --duration {}min --overwrite", minutes));
        return succeed(scratch, "watch -" + watched + "--false-alarms 120 --segment 20 --overwrite -o out",
                       "cat a.cs8 |")
            .peak_bytes;
    };
    const std::size_t few_bytes = watch_for(10);
    CHECK(watch_for(40) <= few_bytes + 6'000'000);
    const std::size_t rows = read_csv(scratch / "out/candidates.csv").size(); // of 80 that are allowed
    CHECK(rows > 30);
    CHECK(rows < 100);
}

} // namespace
} // namespace ozma::test
