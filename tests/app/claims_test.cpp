// What a run says of itself: its checks, thresholds, needs and time.
#include "pipeline/compute/forecast.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/output/results_reader.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/program.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/tracks.hpp"

#include <fmt/core.h>

#include <iostream>

namespace ozma::test {
namespace {

TEST_CASE("a result is verified only if each of its searches is") {
    const Scratch scratch;
    test_job("everything").write(scratch);
    scratch.write("a.fil", Dynamic(2000, 16).fil());
    const auto is_verified = [&](const std::string& arguments) {
        const Outcome outcome = succeed(scratch, arguments + " --verify --overwrite -o out");
        const bool stored = ResultsReader(scratch / "out/results.h5").number("provenance", "verified") != 0;
        CHECK((outcome.out.find("verified") != std::string::npos) == stored);
        CHECK((outcome.err.find("not marked as verified") == std::string::npos) == stored);
        return stored;
    };
    CHECK(is_verified("run job.yaml --search peaks"));
    for (const std::string searches : {"drift", "pulse", "peaks,pulse", "peaks,drift", "drift,pulse"})
        CHECK_FALSE(is_verified("run job.yaml --search " + searches));
    CHECK(is_verified("search a.fil --device opencl --search pulse"));
    CHECK(is_verified("search a.fil --device opencl --search peaks,pulse"));
    CHECK_FALSE(is_verified("search a.fil --device cpu --search peaks"));
}

TEST_CASE("MultiBeam leaves another search's threshold as it is") {
    const Scratch scratch;
    test_job("work unit").write(scratch);
    const auto threshold_with = [&](const std::string& searches) {
        succeed(scratch, "run job.yaml --overwrite -o out --search " + searches);
        return ResultsReader(scratch / "out/results.h5").number("candidates", "spike_threshold_sigma");
    };
    CHECK(threshold_with("peaks") > 4);
    CHECK(threshold_with("peaks,multibeam") == threshold_with("peaks"));
    CHECK(threshold_with("multibeam") == 0);
}

TEST_CASE("the report gives the time that a track is summed over, where that is a part of the recording") {
    const Scratch scratch;
    scratch.write("a.fil", Spectra(20000, 256, 1).line(100, 0.001, 0.3).fil());
    succeed(scratch, "search a.fil --search drift --max-drift 0.2 --device cpu -o out");
    const double track_s = number(read_csv(scratch / "out/candidates.csv").at(0), "width_s");
    const ResultsReader result(scratch / "out/results.h5");
    REQUIRE(result.number("drift", "duration_s") == 20000);
    CHECK(result.number("drift", "track_s") <= std::min(track_s + 1, 10000.0));
    CHECK_CONTAINS(read_file(scratch / "out/report.html"),
                   "over " + with_prefix(result.number("drift", "track_s"), "s") + ", up to");
}

TEST_CASE("memory is refused before any search starts, with a figure that is enough for all") {
    const Scratch scratch;
    test_job("everything").write(scratch);
    const std::string run = "run job.yaml --search drift,pulse --checkpoint-interval 0 -o out --memory ";
    const Outcome refusal = run_ozma(scratch, run + "61MB");
    REQUIRE(refusal.status == 2);
    const int needed_mb = std::stoi(refusal.err.substr(refusal.err.find("needs about ") + 12));
    const Outcome nearly = run_ozma(scratch, fmt::format("{}{}MB", run, needed_mb - 2));
    CHECK(nearly.status == 2);
    CHECK(nearly.err.find("drift plan") == std::string::npos);
    CHECK_FALSE(exists(scratch / "out"));
    succeed(scratch, fmt::format("{}{}MB", run, needed_mb));
}

TEST_CASE("a long job says so before its first chunk, and names an option that shortens it") {
    const Scratch scratch;
    std::filesystem::resize_file(scratch.write("long.cs8", "ab"), std::uint64_t{1} << 34); // takes no room
    const std::string search = "search long.cs8 --sample-rate 2.4MHz --center-frequency 1420MHz --search pulse "
                               "--device cpu --threads 1 -o out";
    // The shell ends the run once it has printed its plan.
    const Outcome outcome = run_ozma(
        scratch,
        search + " 2>log & until grep -qs 'pulse plan' log || ! kill -0 $!; do sleep 0.05; done; kill $!; cat log; }",
        "{");
    CHECK_CONTAINS(outcome.out, "this will take about");
    CHECK_CONTAINS(outcome.out, "to shorten it, raise --min-width");
}

TEST_CASE("a forecast is given once, and only for a long job") {
    std::vector<std::string> said;
    const Observer observer{.notice = [&](const std::string& line) { said.push_back(line); }};
    Forecast forecast(observer);
    for (const double seconds : {10, 9000, 500})
        forecast.expect(seconds, "do less");
    CHECK(said == std::vector<std::string>{"this will take about 3 hours; to shorten it, do less"});
}

TEST_CASE("a driver that cannot start under ulimit does not stop a job that FFTW can do") {
    if (is_sanitized) {
        std::cout << "SKIPPED: a sanitizer cannot start under a limit on addresses\n";
        return;
    }
    const Scratch scratch;
    scratch.write("a.cs8", random_bytes(2'000'000));
    for (const int megabytes : {300, 350, 400, 500, 700})
        succeed(scratch, "search a.cs8 --sample-rate 1MHz --threads 2 --overwrite -o out",
                fmt::format("prlimit --core=0 --as={}000000", megabytes));
}

} // namespace
} // namespace ozma::test
