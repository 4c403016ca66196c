#include "pipeline/compute/devices.hpp"
#include "pipeline/core/names.hpp"
#include "pipeline/core/quantity.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/program.hpp"

#include <fmt/core.h>

#include <chrono>
#include <random>

namespace ozma::test {
namespace {

namespace fs = std::filesystem;

void run_units(const Scratch& folder, const std::string& units, std::size_t count, const std::string& results) {
    for (std::size_t unit = 0; unit < count; ++unit)
        succeed(folder, fmt::format("worker {}/unit-{:04}.yaml -o {}/{}", units, unit, results, unit));
}

void change(const Scratch& folder, const std::string& name, const std::string& old_part, const std::string& new_part) {
    const std::string text = read_file(folder / name);
    REQUIRE(text.find(old_part) != std::string::npos);
    folder.write(name, replaced(text, old_part, new_part));
}

void flip_a_bit(const Scratch& folder, const std::string& name) {
    std::string bytes = read_file(folder / name);
    bytes[bytes.size() / 2] ^= 4;
    folder.write(name, bytes);
}

// The search fails at its very end, where a folder is in the way of results.h5.
void leave_checkpoint(const Scratch& folder, const std::string& arguments) {
    folder.write("out/results.h5/in the way", "");
    REQUIRE(run_ozma(folder, arguments + " --checkpoint-interval 0 --overwrite").status != 0);
    fs::remove_all(folder / "out/results.h5");
    REQUIRE(exists(folder / "out/checkpoint.ozma"));
}

TEST_CASE("each search, killed again and again at seeded moments, ends as an unbroken run does", "[slow]") {
    const TestJob& job =
        test_job(GENERATE("peaks", "stored tracks", "long tracks", "voltage pulses", "pulsar", "work unit"));
    INFO(job.name);
    const Scratch folder;
    job.write(folder);
    const std::string run = "run job.yaml --checkpoint-interval 0 --resume -o ";
    const auto start = std::chrono::steady_clock::now();
    succeed(folder, run + "whole");
    double limit_s = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / 2;

    std::mt19937 random(1);
    std::size_t kills = 0;
    std::size_t resumed = 0;
    for (int chain = 0; (kills < 12 || resumed == 0) && chain < 100; ++chain) {
        fs::remove_all(folder / "out");
        Outcome outcome{.status = -1};
        for (double most_s = limit_s; outcome.status != 0; most_s *= 1.1) {
            const double delay_s = std::uniform_real_distribution(0.1, 1.0)(random) * most_s;
            outcome = run_ozma(folder, run + "out", fmt::format("timeout -s KILL {:.4f}", delay_s));
            INFO(outcome.err);
            REQUIRE((outcome.status == 0 || outcome.status == 128 + 9 || outcome.status == -1));
            CHECK(outcome.err.find("is not used") == std::string::npos);
            kills += outcome.status == 0 ? 0U : 1U;
            resumed += outcome.err.find("going on from a checkpoint") == std::string::npos ? 0U : 1U;
        }
        CHECK(read_file(folder / "out/candidates.csv") == read_file(folder / "whole/candidates.csv"));
        const auto files_in = [&](const char* name) {
            return std::distance(fs::directory_iterator(folder / name), {});
        };
        CHECK(files_in("out") == files_in("whole"));
        limit_s *= kills == 0 ? 0.5 : 1;
    }
    CHECK(resumed > 0);
    succeed(folder, "compare out whole");
}

TEST_CASE("a checkpoint that is damaged, or is for another job or input, is not used") {
    const Scratch folder;
    test_job("peaks").write(folder);
    leave_checkpoint(folder, "run job.yaml -o out");
    const std::string checkpoint = read_file(folder / "out/checkpoint.ozma");
    const auto said_with = [&](const std::string& bytes, const std::string& options) {
        fs::remove_all(folder / "out");
        folder.write("out/checkpoint.ozma", bytes);
        const Outcome outcome = run_ozma(folder, "run job.yaml -o out " + options);
        CHECK(outcome.status == 0);
        CHECK_FALSE(exists(folder / "out/checkpoint.ozma"));
        succeed(folder, "run job.yaml -o fresh --overwrite " + replaced(options, "--resume", ""));
        CHECK(read_file(folder / "out/candidates.csv") == read_file(folder / "fresh/candidates.csv"));
        return outcome.err;
    };
    CHECK_CONTAINS(said_with(checkpoint, "--resume --threads 1"), "going on from a checkpoint");
    CHECK_CONTAINS(said_with(checkpoint, ""), "starting afresh");
    for (const std::string& damaged : {checkpoint.substr(0, checkpoint.size() / 2), std::string(), checkpoint + "x",
                                       std::string(checkpoint).replace(checkpoint.size() / 2, 1, "?")})
        CHECK_CONTAINS(said_with(damaged, "--resume"), "is damaged; it is not used");
    CHECK_CONTAINS(said_with(checkpoint, "--resume --false-alarms 50"), "is for another job");
    flip_a_bit(folder, "input");
    CHECK_CONTAINS(said_with(checkpoint, "--resume"), "an input that has changed");
}

TEST_CASE("the checkpoints of a device that turns out faulty are thrown away") {
    const Scratch folder;
    test_job("peaks").write(folder);
    succeed(folder, "run job.yaml -o whole");
    leave_checkpoint(folder, "run job.yaml -o out --device opencl");
    const Outcome outcome = run_ozma(folder, "run job.yaml -o out --device opencl --resume",
                                     "LD_PRELOAD=" OZMA_FAULTY_DRIVER " OZMA_SKIPPED_KERNEL=collect_rows");
    CHECK_CONTAINS(outcome.err, "disagrees with FFTW");
    CHECK_CONTAINS(outcome.out, "on FFTW:");
    CHECK(read_file(folder / "out/candidates.csv") == read_file(folder / "whole/candidates.csv"));
}

TEST_CASE("split, worker and merge give the whole job's result, which its job.yaml repeats", "[slow]") {
    const TestJob& job = test_job(GENERATE("pulsar", "binary", "work unit", "everything"));
    const bool packed = GENERATE(false, true);
    INFO(job.name << (packed ? ", packed" : ""));
    const Scratch folder;
    job.write(folder);
    succeed(folder, fmt::format("split job.yaml --units {} -o units{}", job.units, packed ? " --pack" : ""));
    if (packed) {
        fs::rename(folder / "input", folder / "away");
        fs::remove(folder / "units/whole-job.yaml");
    }
    run_units(folder, "units", job.units, "results");
    if (packed && (job.name == "pulsar" || job.name == "binary"))
        check_refused(folder, "merge results -o merged", "takes the recording");
    else if (packed)
        succeed(folder, "merge results -o merged");
    if (packed)
        fs::rename(folder / "away", folder / "input");
    succeed(folder, "merge results/* -o merged --resume");
    succeed(folder, "run merged/job.yaml -o whole");
    succeed(folder, "compare merged whole");
    CHECK(read_csv(folder / "merged/candidates.csv").size() == read_csv(folder / "whole/candidates.csv").size());
    for (const fs::directory_entry& file : fs::directory_iterator(folder / "whole"))
        CHECK(exists(folder / "merged" / file.path().filename()));
    CHECK_CONTAINS(run_ozma(folder, "worker units/unit-0000.yaml -o results/0").err, "already holds");
}

TEST_CASE("tracks that run on through units of time, or start at the ends of windows, are merged", "[slow]") {
    const auto [name, count] = GENERATE(table<std::string, std::size_t>({{"long tracks", 2}, {"stored tracks", 63}}));
    const TestJob& job = test_job(name);
    const Scratch folder;
    job.write(folder);
    succeed(folder, "run job.yaml -o whole");
    CHECK(read_csv(folder / "whole/candidates.csv").size() == count);
    succeed(folder, fmt::format("split job.yaml --units {} --pack -o units", job.units));
    run_units(folder, "units", job.units, "results");
    succeed(folder, "merge results -o merged");
    CHECK(read_file(folder / "merged/candidates.csv") == read_file(folder / "whole/candidates.csv"));
}

TEST_CASE("merge names missing, repeated and foreign units") {
    const Scratch folder;
    test_job("peaks").write(folder);
    succeed(folder, "split job.yaml --units 3 -o units");
    succeed(folder, "split job.yaml --units 3 -o others --false-alarms 2");
    run_units(folder, "units", 3, "r");
    run_units(folder, "others", 1, "foreign");
    succeed(folder, "run job.yaml -o whole");
    fs::copy(folder / "r/1", folder / "copy");
    folder.write("begun/checkpoint.ozma", "");
    check_refused(folder, "merge r/0 r/2 -o out", "missing: unit-0001");
    check_refused(folder, "merge r copy -o out", "repeated: unit-0001 (in r/1 and copy)");
    check_refused(folder, "merge foreign/0 r/1 r/2 -o out", "foreign: foreign/0 (unit-0000 of 3, of job");
    check_refused(folder, "merge r whole -o out", "foreign: whole (a whole job's)");
    check_refused(folder, "merge r/0 r/1 begun -o out", "missing: unit-0002; no finished result in: begun");
    check_refused(folder, "merge whole -o out", "not of a unit");
    check_refused(folder, "merge r -o r/1 --overwrite", "is the input");
    check_refused(folder, "worker units/unit-0000.yaml -o r/1", "holds an earlier result");
    check_refused(folder, "run r/1/job.yaml -o r/1 --resume", "one unit");
    CHECK_FALSE(exists(folder / "out"));
    succeed(folder, "merge r/2 copy/results.h5 r/0 -o out");
    CHECK(read_file(folder / "out/candidates.csv") == read_file(folder / "whole/candidates.csv"));
}

TEST_CASE("neither a finished result nor a worker's checkpoint stands for an input that has changed") {
    const Scratch folder;
    folder.write("job.yaml", "input: a.cs8\nsample_rate: 1MHz\ndevice: cpu");
    for (const unsigned seed : {1U, 2U}) {
        folder.write("a.cs8", random_bytes(100000, seed));
        succeed(folder, "split job.yaml --units 1 --overwrite -o units");
        succeed(folder, "worker units/unit-0000.yaml --overwrite -o results/0");
        for (const char* const command : {"merge results -o results/merged --resume", "run job.yaml -o whole --resume"})
            if (seed == 1)
                succeed(folder, command);
            else
                check_refused(folder, command, "an input that has changed");
    }

    std::string large = random_bytes(20'000'000);
    folder.write("a.cs8", large);
    succeed(folder, "split job.yaml --units 1 --overwrite -o units");
    leave_checkpoint(folder, "worker units/unit-0000.yaml -o out");
    folder.write("a.cs8", large.replace(30000, 1, "?")); // between the places that a fingerprint samples
    CHECK_CONTAINS(run_ozma(folder, "worker units/unit-0000.yaml -o out").err, "it is not used");
}

TEST_CASE("a unit leads a worker to no other file, and damage to it is noticed") {
    const Scratch folder;
    test_job("peaks").write(folder);
    succeed(folder, "split job.yaml --units 4 --pack -o packed");
    succeed(folder, "split job.yaml --units 4 -o plain");
    CHECK(file_size(folder / "packed/unit-0001.samples") < file_size(folder / "input") / 4 + 1000);
    const std::string unit = read_file(folder / "packed/unit-0001.yaml");
    const std::string worker = "worker packed/unit-0001.yaml -o out";
    for (const auto& [old_part, new_part, cause] :
         std::vector<std::array<std::string, 3>>{{"job:\n", "job:\n  output: elsewhere\n", "sets output"},
                                                 {"job:\n", "samples: ../input\njob:\n", "which no unit has"},
                                                 {"/input", "/job.yaml", "does not match its job_id"},
                                                 {"unit: 1", "unit: 2", "holds the samples of unit-0001"},
                                                 {"unit: 1", "unit: 4", "fetch it again"},
                                                 {"unit_format_version: 1", "unit_format_version: 3", "later Ozma"},
                                                 {"samples_checksum", "#", "has no samples of its own"}}) {
        fs::remove(folder / "packed/whole-job.yaml");
        change(folder, "packed/unit-0001.yaml", old_part, new_part);
        check_refused(folder, worker, cause);
        folder.write("packed/unit-0001.yaml", unit);
    }
    flip_a_bit(folder, "packed/unit-0001.samples");
    check_refused(folder, worker, "unit-0001.samples: is damaged");
    check_refused(folder, "worker job.yaml -o out", "is not a unit");
    check_refused(folder, "run plain/unit-0000.yaml -o out", "ozma worker");
    flip_a_bit(folder, "input");
    check_refused(folder, "worker plain/unit-0000.yaml -o out", "has changed since the job was split");
    change(folder, "plain/whole-job.yaml", "fft_size: 64", "fft_size: 32");
    check_refused(folder, "worker plain/unit-0000.yaml -o out", "has another fft_size");
    CHECK_FALSE(exists(folder / "out"));
}

TEST_CASE("a packed unit of a pulsar search carries only its own series") {
    const Scratch folder;
    test_job("binary").write(folder);
    const std::string said = succeed(folder, "split job.yaml --units 4 --pack -o packed").out;
    std::uintmax_t largest = 0;
    for (int unit = 0; unit < 4; ++unit)
        largest = std::max(largest, file_size(folder / fmt::format("packed/unit-{:04}.samples", unit)));
    CHECK(largest < file_size(folder / "input") / 8);
    CHECK_CONTAINS(said, "carries up to " + with_prefix(static_cast<double>(largest), "B", 3));
    CHECK_CONTAINS(read_file(folder / "packed/unit-0001.yaml"), "unit_format_version: 2");

    run_units(folder, "packed", 4, "results");
    succeed(folder, "worker packed/unit-0001.yaml -o other --device opencl");
    succeed(folder, "compare results/1 other");
    succeed(folder, "split job.yaml --units 4 -o plain");
    succeed(folder, "worker plain/unit-0000.yaml -o results/0 --overwrite");
    check_refused(folder, "merge results -o merged", "job");

    flip_a_bit(folder, "packed/unit-0001.samples");
    check_refused(folder, "worker packed/unit-0001.yaml -o out", "unit-0001.samples: is damaged");
    change(folder, "packed/unit-0001.yaml", "unit_format_version: 2", "unit_format_version: 1");
    check_refused(folder, "worker packed/unit-0001.yaml -o out", "does not match its job_id");
}

TEST_CASE("split keeps what is not its own, and says when units have nothing to do") {
    const Scratch folder;
    test_job("peaks").write(folder);
    check_refused(folder, "split job.yaml -o units", "--units");
    check_refused(folder, "split job.yaml --units 0 -o units", "--units");
    CHECK_CONTAINS(run_ozma(folder, "split job.yaml --units 6 --pack -o .").err, "work for only 4");
    run_units(folder, ".", 6, "r");
    succeed(folder, "merge r -o merged");
    check_refused(folder, "split job.yaml --units 2 -o .", "--overwrite");
    CHECK_CONTAINS(run_ozma(folder, "split job.yaml --units 2 -o . --overwrite").out, "by time into 2 units");
    CHECK_FALSE(exists(folder / "unit-0002.yaml"));
    CHECK_FALSE(exists(folder / "unit-0000.samples"));
    folder.write("submit.sh", "mine");
    check_refused(folder, "split job.yaml --units 2 -o . --overwrite --slurm", "would be replaced");
}

TEST_CASE("a guest's launches, cut as short as they go, give FFTW's results", "[slow]") {
    const TestJob& job = test_job(GENERATE("peaks", "stored pulses", "everything", "work unit"));
    const bool has_many_kernels = job.name == "everything" || job.name == "work unit";
    if (has_many_kernels && !list_devices().at(0).is_gpu) // PoCL takes minutes to compile them for slices
        return;
    const Scratch folder;
    job.write(folder);
    succeed(folder, "split job.yaml --units 1 -o units");
    succeed(folder, "worker units/unit-0000.yaml -o cpu");
    const Outcome guest = run_ozma(folder, "worker units/unit-0000.yaml -o guest --device opencl --launch-time 200us");
    CHECK(guest.err.find("FFTW") == std::string::npos);
    succeed(folder, "compare cpu guest");
}

TEST_CASE("release 0.1's units run, its checkpoints resume, and its units' results merge") {
    using Kinds = std::set<std::string>;
    const auto [name, expected] =
        GENERATE(std::pair("voltages", Kinds{"drift", "line", "pulse", "spike"}),
                 std::pair("spectra", Kinds{"drift", "line", "pulse"}), std::pair("multibeam", Kinds{"spike"}));
    INFO(name);
    const Scratch folder;
    fs::copy(fs::path(OZMA_SOURCE_DIR "/tests/released") / name, folder.path(), fs::copy_options::recursive);
    const std::string said = succeed(folder, "worker unit-0000.yaml -o resumed --device cpu").err;
    CHECK_CONTAINS(said, "going on from a checkpoint");
    if (std::string_view(name) == "spectra") // whose pulse search was under way
        CHECK_CONTAINS(said, "the pulse search starts from the beginning");
    succeed(folder, "worker unit-0000.yaml -o fresh --device cpu");
    succeed(folder, "merge results.h5 -o merged");
    succeed(folder, "merge resumed -o merged-resumed");
    succeed(folder, "merge fresh -o merged-fresh");
    if (std::string_view(name) == "multibeam")
        for (const std::string pair : {"fresh resumed", "fresh results.h5", "merged merged-fresh"})
            succeed(folder, "compare " + pair);
    // The other searches measure the noise differently from that release, so the same signals have other digits.
    const std::vector<Row> fresh = read_csv(folder / "merged-fresh/candidates.csv");
    for (const std::string older : {"merged", "merged-resumed"}) {
        const std::vector<Row> rows = read_csv(folder / older / "candidates.csv");
        INFO(read_file(folder / older / "candidates.csv") << read_file(folder / "merged-fresh/candidates.csv"));
        CHECK(std::ranges::is_permutation(rows, fresh, [](const Row& a, const Row& b) {
            return a.at("kind") == b.at("kind") && a.at("channel") == b.at("channel") &&
                   std::abs(number(a, "bin") - number(b, "bin")) <= 1 &&
                   std::abs(std::log(number(a, "sigma") / number(b, "sigma"))) < 0.15;
        }));
    }
    Kinds kinds;
    for (const Row& row : read_csv(folder / "merged/candidates.csv"))
        kinds.insert(row.at("kind"));
    CHECK(kinds == expected);
}

TEST_CASE("the worker runs a unit of SETI@home's as multibeam does") {
    const Scratch folder;
    test_job("work unit").write(folder);
    succeed(folder, "worker input -o worked --device cpu");
    succeed(folder, "multibeam input -o searched --device cpu");
    CHECK(read_file(folder / "worked/result.sah") == read_file(folder / "searched/result.sah"));
}

TEST_CASE("a checkpoint of release 0.1 whose folds missed a pulsar is searched again, and that is said") {
    const Scratch folder;
    fs::copy(OZMA_SOURCE_DIR "/tests/released/folding", folder.path(), fs::copy_options::recursive);
    CHECK_CONTAINS(succeed(folder, "run job.yaml --resume -o out").err, "the search starts from the beginning");
    CHECK(number(read_csv(folder / "out/candidates.csv").at(0), "period_s") == Approx(0.0106137).epsilon(1e-4));
}

} // namespace
} // namespace ozma::test
