// What a search gets for its one file and its line in the table.
#include "pipeline/output/results_reader.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/signals.hpp"

namespace ozma::test {
namespace {

Outcome succeed_extended(const Scratch& folder, const std::string& arguments) {
    return succeed(folder, arguments, "", OZMA_EXTENDED_PROGRAM);
}

// Four tiles, at 64 samples a second.
void write_glitch_job(const Scratch& folder) {
    Voltages voltages = Voltages(16384, 64).tone(20, 0.2);
    for (const auto& [second, amplitude] : {std::pair{100U, 40.0F}, {5000U, 30.0F}, {9000U, 8.0F}, {16000U, 20.0F}})
        voltages.samples[std::size_t{64} * second] = amplitude;
    folder.write("a.cf32", voltages.packed());
    folder.write("job.yaml",
                 "input: a.cf32\nsample_rate: 64\nfft_size: 64\nsearch: glitches\nmin_amplitude: 15\ndevice: cpu\n");
}

std::vector<double> times_in(const std::filesystem::path& result) {
    std::vector<double> times;
    for (const Row& row : read_csv(result / "candidates.csv"))
        times.push_back(number(row, "time_s"));
    return times;
}

TEST_CASE("a new search has its flags, its job keys and its row in the report") {
    const Scratch folder;
    write_glitch_job(folder);
    check_refused(folder, "run job.yaml -o out", "search");
    CHECK_CONTAINS(succeed_extended(folder, "search --help").out, "--min-amplitude X");

    succeed_extended(folder, "run job.yaml -o out");
    CHECK(times_in(folder / "out") == std::vector<double>{100, 5000, 16000});
    CHECK_CONTAINS(read_file(folder / "out/report.html"), "Amplitudes over 15");

    succeed_extended(folder, "run job.yaml --min-amplitude 25 -o higher");
    CHECK(times_in(folder / "higher") == std::vector<double>{100, 5000});
    CHECK_CONTAINS(read_file(folder / "higher/job.yaml"), "min_amplitude: 25");

    succeed_extended(folder, "run job.yaml --search peaks,glitches -o both");
    const std::vector<Row> both = read_csv(folder / "both/candidates.csv");
    CHECK(std::ranges::count(both, "line", [](const Row& row) { return row.at("kind"); }) == 1);
    CHECK(both.size() >= 4);
    // A glitch is a spike without a width. The peak search must draw its own candidates only.
    const ResultsReader results(folder / "both/results.h5");
    for (std::size_t row = 0; row < both.size(); ++row) {
        const bool is_glitch = both[row].at("kind") == "spike" && both[row].at("width_s").empty();
        CHECK(results.has(fmt::format("pictures/{}", row)) == !is_glitch);
    }
}

TEST_CASE("a new search is split into units, which merge") {
    const Scratch folder;
    write_glitch_job(folder);
    succeed_extended(folder, "split job.yaml --units 3 --pack -o units");
    for (const char unit : {'0', '1', '2'})
        succeed_extended(folder, fmt::format("worker units/unit-000{0}.yaml -o results/{0}", unit));
    CHECK(times_in(folder / "results/2") == std::vector<double>{16000});
    succeed_extended(folder, "merge results -o merged");
    succeed_extended(folder, "run job.yaml -o whole");
    succeed_extended(folder, "compare merged whole");
    CHECK(times_in(folder / "merged") == std::vector<double>{100, 5000, 16000});
}

TEST_CASE("a new search goes on from its checkpoint") {
    const Scratch folder;
    write_glitch_job(folder);
    const std::string command = "run job.yaml --checkpoint-interval 0 --resume -o out";
    const Outcome killed = run_ozma(folder, command, "LD_PRELOAD=" OZMA_DIES_AT_CHECKPOINT, OZMA_EXTENDED_PROGRAM);
    REQUIRE(killed.status == 9);
    CHECK_CONTAINS(succeed_extended(folder, command).err, "going on from a checkpoint");
    CHECK(times_in(folder / "out") == std::vector<double>{100, 5000, 16000});
}

} // namespace
} // namespace ozma::test
