#include "pipeline/core/names.hpp"
#include "pipeline/core/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/tracks.hpp"

#include <fmt/core.h>

#include <fstream>

namespace ozma::test {
namespace {

// What this process and the children that it has waited for have read.
std::uint64_t bytes_read() {
    std::string name;
    std::uint64_t bytes = 0;
    std::ifstream("/proc/self/io") >> name >> bytes;
    return bytes;
}

TEST_CASE("the timings list the stages and the device's kernels, and stay out of the job") {
    const Scratch folder;
    REQUIRE(run_ozma(folder, "simulate -o a.cs8 --sample-rate 10kHz --duration 20s --tone 1234.5:10:-3.3").status == 0);
    const std::string search = "search a.cs8 --sample-rate 10kHz --search drift --overwrite -q -o out --device ";
    CHECK(run_ozma(folder, search + "cpu").out.empty());
    for (const std::string device : {"cpu", "opencl"}) {
        const Outcome outcome = run_ozma(folder, search + device + " --timings");
        REQUIRE(outcome.status == 0);
        for (const char* row : {"start-up", "reading", "drift: track sums", "drift: examining", "pictures", "in all"})
            CHECK_CONTAINS(outcome.out, std::string("\n  ") + row);
        for (const char* row : {"\n    upload", "\n    keep_best"})
            CHECK((outcome.out.find(row) != std::string::npos) == (device == "opencl"));
        CHECK(read_file(folder / "out/job.yaml").find("timings") == std::string::npos);
    }
}

TEST_CASE("a drift search prints its plan, writes a hit list, and repeats from its job") {
    const Scratch folder;
    REQUIRE(run_ozma(folder, "simulate -o a.cs8 --sample-rate 100kHz --duration 20s --tone 12345.6:10:-3.3").status ==
            0);
    const std::string search =
        "search a.cs8 --sample-rate 100kHz --center-frequency 1420MHz --start-time 2023-02-25T12:00:00Z --device cpu ";
    const Outcome outcome = run_ozma(folder, search + "--search drift -o out");
    REQUIRE(outcome.status == 0);
    for (const char* part : {"61 FFTs of 32768 points", "within ±4 Hz/s", "expected loss", "cost: 122 FFTs"})
        CHECK_CONTAINS(outcome.err, part);
    CHECK_CONTAINS(outcome.out, "drift (Hz/s)");
    const std::vector<Row> rows = read_csv(folder / "out/candidates.csv");
    REQUIRE(rows.size() == 1);
    CHECK(rows[0].at("kind") == "drift");
    CHECK(number(rows[0], "time_s") == 0);
    CHECK(number(rows[0], "frequency_hz") - 1420e6 == Approx(12345.6).margin(0.7));
    CHECK(number(rows[0], "drift_hz_per_s") == Approx(-3.3).margin(0.05));

    const std::string hits = read_file(folder / "out/candidates.dat");
    const std::vector<std::string_view> lines = split(trimmed(hits), '\n');
    REQUIRE(lines.size() == 10);
    CHECK(lines[4].starts_with("# MJD: 60000.500000000000\tRA: "));
    CHECK(lines[5] == "# DELTAT: 0.327680\tDELTAF(Hz): 3.051758\tmax_drift_rate: 4.000000\tobs_length: 19.988480");
    const std::vector<std::string_view> fields = split(lines[9], '\t');
    REQUIRE(fields.size() == 12);
    CHECK(std::stod(std::string(fields[1])) == Approx(-3.3).margin(0.05));
    CHECK(std::stod(std::string(fields[2])) == Approx(number(rows[0], "snr")));
    CHECK(std::stod(std::string(fields[3])) - 1420 == Approx(0.012345).margin(1.5e-6));

    REQUIRE(run_ozma(folder, "run out/job.yaml -o again").status == 0);
    CHECK(read_file(folder / "again/candidates.csv") == read_file(folder / "out/candidates.csv"));
    CHECK_CONTAINS(run_ozma(folder, search + "--search drift -o out --resume").err, "already holds");
    CHECK_CONTAINS(run_ozma(folder, search + "--search drift -o out --resume --max-drift 3Hz/s").err,
                   "another max_drift");
    CHECK_CONTAINS(run_ozma(folder, search + "--search drift -o coarse --resolution 12Hz").err, "FFTs of 8192 points");
    CHECK_CONTAINS(run_ozma(folder, search + "--search drift -o bad --max-drift -1").err, "below zero");
    for (const char* cut : {"--min-drift 3.5", "--min-snr 1000"}) {
        REQUIRE(run_ozma(folder, search + "--search drift -o out --overwrite " + cut).status == 0);
        CHECK(read_csv(folder / "out/candidates.csv").empty());
    }

    // A hit list goes with its result, and another program's is never replaced.
    CHECK_CONTAINS(run_ozma(folder, search + "-o out --overwrite --max-drift 2").err,
                   "do nothing without --search drift");
    CHECK_FALSE(exists(folder / "out/candidates.dat"));
    folder.write("out/candidates.dat", "mine");
    CHECK(run_ozma(folder, search + "--search drift -o out --overwrite").status == 2);
    CHECK(read_file(folder / "out/candidates.dat") == "mine");
}

TEST_CASE("peaks and drift share one pass over the input") {
    const Scratch folder;
    REQUIRE(
        run_ozma(folder, "simulate -o a.cf32 --sample-rate 400kHz --duration 10s --tone 5kHz:3:3 --burst -9kHz:200:4s")
            .status == 0);
    const std::string search = "search a.cf32 --sample-rate 400kHz --device cpu --false-alarms ";
    const std::uint64_t before = bytes_read();
    REQUIRE(run_ozma(folder, search + "0.02 --search peaks,drift --pictures 0 -o both").status == 0);
    const std::uint64_t searched = bytes_read();
    REQUIRE(run_ozma(folder, "report both").status == 0); // the search read its own result for that too
    const std::uint64_t for_report = bytes_read() - searched;
    if (before > 0 && !is_sanitized) // not every system counts, and a sanitizer reads files of its own
        CHECK(to_double(searched - before - for_report) ==
              Approx(to_double(file_size(folder / "a.cf32"))).epsilon(0.1));

    std::vector<Row> apart;
    for (const char* kind : {"peaks", "drift"}) {
        REQUIRE(run_ozma(folder, search + "0.01 --overwrite -o one --search " + kind).status == 0);
        const std::vector<Row> rows = read_csv(folder / "one/candidates.csv");
        CHECK(rows.size() >= 2);
        apart.insert(apart.end(), rows.begin(), rows.end());
    }
    CHECK(std::ranges::is_permutation(read_csv(folder / "both/candidates.csv"), apart));
}

TEST_CASE("a drift search stays within its memory, and finds the same tracks in any", "[slow]") {
    const Scratch folder;
    std::string tones;
    for (int i = 0; i < 12; ++i) // some lie near the ends of windows
        tones += fmt::format(" --tone {}:{}:{}", -45000 + 7919 * i, i % 3 == 0 ? 1000 : 2, i % 2 == 0 ? 3.7 : -1.1);
    REQUIRE(run_ozma(folder, "simulate -o a.cs8 --sample-rate 100kHz --duration 140s" + tones).status == 0);
    const std::string search = "search a.cs8 --sample-rate 100kHz --search drift --overwrite -o out ";
    REQUIRE(run_ozma(folder, search + "--device cpu").status == 0);
    const std::vector<Row> expected = read_csv(folder / "out/candidates.csv");
    CHECK(expected.size() == 12);

    // The powers take 112 MB. They wait in a file or, where none can be made, are computed again for each window.
    for (const char* prefix : {"", "TMPDIR=nowhere"}) {
        const Outcome small = run_ozma(folder, search + "--device cpu --memory 150MB --threads 1", prefix);
        REQUIRE(small.status == 0);
        CHECK(small.peak_bytes < 150'000'000);
        CHECK(read_csv(folder / "out/candidates.csv") == expected);
    }
    const Outcome any_device = run_ozma(folder, search + "--memory 150MB --threads 1"); // too little for the drivers
    CHECK(any_device.status == 0);
    CHECK(any_device.peak_bytes < 150'000'000);
    const Outcome opencl = run_ozma(folder, search + "--device opencl --memory 530MB --threads 1");
    CHECK(opencl.err.find("warning") == std::string::npos);
    const std::vector<Row> found = read_csv(folder / "out/candidates.csv");
    REQUIRE(found.size() == expected.size());
    for (std::size_t i = 0; i < found.size(); ++i)
        CHECK(number(found[i], "power") == Approx(number(expected[i], "power")).epsilon(1e-4));
    CHECK_CONTAINS(run_ozma(folder, search + "--device cpu --memory 70MB").err, "raise --memory");
    CHECK_CONTAINS(run_ozma(folder, search + "--device cpu --max-drift 3e4").err, "allow that with --memory");
    CHECK_CONTAINS(run_ozma(folder, search + "--device cpu --min-drift 5").err, "above --max-drift");
}

TEST_CASE("a recording that is too long for its memory is summed in parts, which are joined") {
    const Scratch folder;
    REQUIRE(
        run_ozma(folder, "simulate -o a.cs8 --sample-rate 12kHz --duration 800s --tone -2000:20:3.1 --tone 900:20:0")
            .status == 0);
    const Outcome outcome =
        run_ozma(folder, "search a.cs8 --sample-rate 12kHz --search drift --device cpu --memory 180MB -o out");
    REQUIRE(outcome.status == 0);
    CHECK_CONTAINS(outcome.err, "parts of");
    CHECK(outcome.peak_bytes < 180'000'000);
    std::vector<Row> rows = read_csv(folder / "out/candidates.csv");
    REQUIRE(rows.size() == 2);
    std::ranges::sort(rows, {}, [](const Row& row) { return number(row, "frequency_hz"); });
    CHECK(number(rows[0], "frequency_hz") == Approx(-2000).margin(0.5));
    CHECK(number(rows[0], "drift_hz_per_s") == Approx(3.1).margin(1e-3));
    CHECK(number(rows[0], "width_s") == Approx(800).margin(1));
    CHECK(rows[1].at("flags") == "zero_drift");
}

TEST_CASE("a device that skips any drift kernel is caught") {
    const Scratch folder;
    REQUIRE(run_ozma(folder, "simulate -o a.cs8 --sample-rate 100kHz --duration 5s --tone 12345:100:-3").status == 0);
    const std::string kernel =
        GENERATE("measure_blocks", "take_medians", "add_rows", "sum_stage", "keep_best", "cut", "subtract_model");
    const Outcome outcome = run_ozma(folder, "search a.cs8 --sample-rate 100kHz --search drift --device opencl -o out",
                                     "LD_PRELOAD=" OZMA_FAULTY_DRIVER " OZMA_SKIPPED_KERNEL=" + kernel);
    INFO(kernel);
    CHECK_CONTAINS(outcome.err, "disagrees with FFTW");
    CHECK(outcome.status == 0);
    CHECK(read_csv(folder / "out/candidates.csv").size() == 1);
}

} // namespace
} // namespace ozma::test
