#include "config/job_file.hpp"
#include "config/options.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"

#include <set>

namespace ozma::test {
namespace {

const std::filesystem::path example_jobs = OZMA_SOURCE_DIR "/examples/jobs";

// Runs the commands in its opening comment, and returns what they find.
std::vector<Row> run_example_job(const std::string& name, const std::string& output) {
    constexpr std::string_view prompt = "#   ozma ";
    const Scratch scratch;
    const std::string text = read_file(example_jobs / name);
    scratch.write(name, text);
    for (const std::string_view line : split(text, '\n'))
        if (line.starts_with(prompt)) {
            const Outcome outcome = run_ozma(scratch, std::string(line.substr(prompt.size())));
            INFO(outcome.err);
            REQUIRE(outcome.status == 0);
            CHECK(outcome.err.find("warning") == std::string::npos);
        }
    return read_csv(scratch / output / "candidates.csv");
}

TEST_CASE("the example job for peaks finds what it says") {
    const std::vector<Row> rows = run_example_job("peaks.yaml", "sky.out");
    REQUIRE(rows.size() == 2);
    for (const Row& row : rows)
        CHECK(number(row, "frequency_hz") ==
              Approx(row.at("kind") == "line" ? 1420.405752e6 : 1420.15e6).epsilon(0).margin(37));
    CHECK(rows[0].at("kind") != rows[1].at("kind"));
}

TEST_CASE("the example job for drift finds what it says") {
    const std::vector<Row> rows = run_example_job("drift.yaml", "scan.out");
    REQUIRE(rows.size() == 1);
    CHECK(number(rows[0], "frequency_hz") == Approx(1420.003e6).epsilon(0).margin(2));
    CHECK(number(rows[0], "drift_hz_per_s") == Approx(-1.5).margin(0.07));
}

TEST_CASE("the example job for a burst finds what it says") {
    const std::vector<Row> rows = run_example_job("burst.yaml", "burst.out");
    REQUIRE(rows.size() == 1);
    CHECK(number(rows[0], "time_s") == Approx(0.2).margin(0.0005));
    CHECK(number(rows[0], "dm") == Approx(300).margin(10));
}

TEST_CASE("the example job for a pulsar finds what it says") {
    const std::vector<Row> rows = run_example_job("pulsar.yaml", "psr.out");
    REQUIRE(rows.size() == 1);
    CHECK(number(rows[0], "period_s") == Approx(0.0893).margin(0.00005));
    CHECK(number(rows[0], "dm") == Approx(27).margin(2));
}

TEST_CASE("the example jobs' keys that are commented out can be used") {
    const Scratch scratch;
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(example_jobs)) {
        if (entry.path().extension() != ".yaml")
            continue;
        names.insert(entry.path().stem());
        const std::string text = read_file(entry.path());
        const std::string plain = job_yaml(read_job(scratch.write("job.yaml", text)));
        std::string with_all = text;
        for (const JobOption& option : job_options())
            with_all = replaced(with_all, "\n#" + option.key() + ":", "\n" + option.key() + ":");
        for (const std::string_view line : split(with_all, '\n'))
            CHECK((!line.starts_with('#') || line == "#" || line.starts_with("# ")));
        CHECK(job_yaml(read_job(scratch.write("job.yaml", with_all))) != plain);
    }
    CHECK(names == std::set<std::string>{"burst", "drift", "peaks", "pulsar"}); // each has a test above
}

TEST_CASE("a job runs on another recording, unless it was written for its own") {
    const Scratch scratch;
    REQUIRE(run_ozma(scratch, "simulate -o b.cs8 --sample-rate 32768 --duration 4 --tone 1kHz:50").status == 0);
    scratch.write("jobs/job.yaml", "input: absent.cs8\nsample_rate: 32768\ndevice: cpu\n");
    REQUIRE(run_ozma(scratch, "run jobs/job.yaml --input b.cs8 -o out").status == 0);
    CHECK(number(read_csv(scratch / "out/candidates.csv").at(0), "frequency_hz") == 1000);
    CHECK(run_ozma(scratch, "split jobs/job.yaml --input b.cs8 --units 1 -o units").status == 0);
    const Outcome written = run_ozma(scratch, "run out/job.yaml --input b.cs8 -o again");
    CHECK(written.status == 2);
    CHECK_CONTAINS(written.err, "of its own recording");
}

TEST_CASE("a job's paths may start from the home folder") {
    const Scratch scratch;
    scratch.write("home/a.cs8", random_bytes(4096));
    scratch.write("job.yaml", "input: ~/a.cs8\noutput: ~/out\nsample_rate: 1k\ndevice: cpu\n");
    REQUIRE(run_ozma(scratch, "run job.yaml", "HOME=\"$PWD/home\"").status == 0);
    CHECK(exists(scratch / "home/out/candidates.csv"));
}

} // namespace
} // namespace ozma::test
