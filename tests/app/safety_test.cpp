// Results and recordings that a run could destroy.
#include "pipeline/run/packed_samples.hpp"
#include "pipeline/run/unit_result.hpp"
#include "pipeline/storage/draft_file.hpp"
#include "pipeline/storage/stored_recording.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/program.hpp"
#include "tests/support/signals.hpp"
#include "tests/support/writers.hpp"

#include <H5Cpp.h>
#include <fmt/core.h>

namespace ozma::test {
namespace {

namespace fs = std::filesystem;

const std::string without_locks = "LD_PRELOAD=" OZMA_NO_LOCKS;
const std::string bare = " --format cs8 --sample-rate 32768 --center-frequency 1MHz --device cpu ";

std::string with_tone(double bin) {
    return Voltages(16).tone(bin, 50).packed(Format::cs8);
}

// Such a copy that a failed run has named.
fs::path kept_copy(const Outcome& outcome) {
    const std::string words = "is kept in ";
    INFO(outcome.err);
    const std::size_t at = outcome.err.find(words);
    REQUIRE(at != std::string::npos);
    return outcome.err.substr(at + words.size(), outcome.err.find(';', at) - at - words.size());
}

TEST_CASE("of two runs into one place, one is refused, with or without locks") {
    const bool has_locks = GENERATE(true, false);
    const std::string command = GENERATE("search {} -o out", "search {} --overwrite -o out", "spectra {} -o out.fil");
    if (!has_locks && command.starts_with("spectra")) // its draft, which the next test covers, begins after the pipe
        return;
    const Scratch scratch;
    scratch.write("first.cs8", with_tone(1000));
    scratch.write("second.cs8", with_tone(2000));
    // The first run has taken its place once it has read more than a pipe holds, and waits there for the second.
    const std::string preload = has_locks ? "" : without_locks;
    const std::string second = fmt::format("{} '{}' {}{} >log 2>&1; echo $? >status", preload, OZMA_PROGRAM,
                                           replaced(command, "{}", "second.cs8"), bare);
    const Outcome first =
        run_ozma(scratch, replaced(command, "{}", "-") + bare, "(cat first.cs8; " + second + ") | " + preload);
    INFO(command << first.err << read_file(scratch / "log"));
    CHECK(first.status == (has_locks ? 0 : 2));
    CHECK(read_file(scratch / "status") == (has_locks ? "2\n" : "0\n"));
    CHECK_CONTAINS(has_locks ? read_file(scratch / "log") : first.err,
                   has_locks || command.find("--overwrite") != std::string::npos ? "another run" : "an earlier result");
    if (command.starts_with("search"))
        CHECK(number(read_csv(scratch / "out/candidates.csv").at(0), "frequency_hz") ==
              (has_locks ? 1001000 : 1002000));
}

TEST_CASE("a run outwaits the lock of one that is dying, but not that of one which ends in order") {
    const Scratch scratch;
    scratch.write("a.cs8", with_tone(1000));
    fs::create_directory(scratch / "out");
    const bool in_order = GENERATE(false, true);
    // The other run ends once this one has opened the lock file too.
    scratch.write("other.sh", fmt::format("touch held\n"
                                          "until ls -l /proc/$(cat pid)/fd | grep -q ozma.lock; do sleep 0.01; done\n"
                                          "sleep 0.3\n{}",
                                          in_order ? "rm out/.ozma.lock" : ""));
    const Outcome outcome = run_ozma(scratch, "search a.cs8 --overwrite -o out" + bare,
                                     "echo 0 >pid; flock out/.ozma.lock timeout 20 sh other.sh 2>/dev/null & "
                                     "until [ -e held ]; do sleep 0.01; done; sh -c 'echo $$ >pid; exec \"$@\"' -");
    INFO(outcome.err);
    CHECK(outcome.status == (in_order ? 2 : 0));
}

TEST_CASE("a draft does not replace a file that has appeared since it began") {
    const Scratch scratch;
    if (GENERATE(false, true))
        scratch.write("a", "earlier");
    DraftFile ours(scratch / "a");
    fs::rename(scratch.write("b", "theirs"), scratch / "a");
    CHECK_REFUSED(ours.publish(), "another run");
    CHECK(read_file(scratch / "a") == "theirs");
}

TEST_CASE("HDF5 is written and read on a file system without locks") {
    const Scratch scratch;
    scratch.write("a.cs8", with_tone(1000));
    for (const std::string& command : {"spectra a.cs8 -o a.h5" + bare, std::string("search a.h5 -o out"),
                                       std::string("report out"), std::string("compare out out")})
        succeed(scratch, command, without_locks);
}

TEST_CASE("a resumed run and a worker replace no results.h5 but their own job's") {
    const Scratch scratch;
    test_job("peaks").write(scratch);
    succeed(scratch, "split job.yaml --units 2 -o units");
    succeed(scratch, "run job.yaml --false-alarms 2 -o other");
    succeed(scratch, "worker units/unit-0001.yaml -o unit");
    H5::H5File((scratch / "mine.h5").string(), H5F_ACC_TRUNC).createGroup("mine");
    scratch.write("text.h5", "notes");
    for (const std::string command : {"run job.yaml --resume -o out", "worker units/unit-0000.yaml -o out"}) {
        for (const char* const foreign : {"mine.h5", "text.h5", "other/results.h5", "unit/results.h5"}) {
            fs::remove_all(scratch / "out");
            scratch.write("out/results.h5", read_file(scratch / foreign));
            check_refused(scratch, command, "--overwrite");
            CHECK((read_file(scratch / "out/results.h5") == read_file(scratch / foreign)));
        }
        succeed(scratch, command + " --overwrite");
        fs::remove(scratch / "out/candidates.csv"); // as if it had died while it published
        succeed(scratch, command);
        CHECK(exists(scratch / "out/candidates.csv"));
    }
    scratch.write("other/job.yaml",
                  replaced(read_file(scratch / "other/job.yaml"), "false_alarms: 2", "false_alarms: 3"));
    check_refused(scratch, "run other/job.yaml --resume", "another false_alarms");
}

TEST_CASE("no finished result stands for an input that has changed between the places that its fingerprint samples") {
    const Scratch scratch;
    scratch.write("job.yaml", "input: a.cs8\nsample_rate: 1MHz\ndevice: cpu");
    std::string samples = random_bytes(20'000'000);
    scratch.write("a.cs8", samples);
    const std::string split = GENERATE("split job.yaml --units 1 --overwrite -o units",
                                       "split job.yaml --units 1 --overwrite --pack -o units");
    const std::array<std::string, 3> commands{"run job.yaml --resume -o whole",
                                              "worker units/unit-0000.yaml -o results/0",
                                              "merge results --resume -o merged"};
    succeed(scratch, split);
    for (const std::string& command : commands) {
        succeed(scratch, command);
        CHECK_CONTAINS(succeed(scratch, command).err, "already holds");
    }
    const fs::file_time_type written = last_write_time(scratch / "a.cs8");
    last_write_time(scratch.write("a.cs8", samples.replace(30000, 4, "????")), written);
    succeed(scratch, split);
    for (const std::string& command : commands) {
        check_refused(scratch, command, "an input that has changed");
        succeed(scratch, command + " --overwrite");
    }
}

TEST_CASE("merge does not write among its units' results") {
    const Scratch scratch;
    test_job("peaks").write(scratch);
    succeed(scratch, "split job.yaml --units 1 -o units");
    succeed(scratch, "worker units/unit-0000.yaml -o results/0");
    check_refused(scratch, "merge results -o ./results/", "is the input");
    succeed(scratch, "merge results/0 -o results");
    succeed(scratch, "merge results -o merged");
}

// Makes a unit's result tell of another reading of its recording, as a release that misread it would.
void misread(const fs::path& results) {
    UnitHead head = UnitResult(ResultsReader(results)).head();
    if (head.info.spectra)
        head.info.spectra->noise.value().gamma_shape /= 10;
    else
        head.info.sample_format = fft::cu8;
    State state;
    state("recording", head.info);
    const H5::H5File file(results.string(), H5F_ACC_RDWR);
    H5::Group group = file.openGroup("unit/state");
    for (hsize_t index = group.getNumObjs(); index-- > 0;)
        if (const std::string name = group.getObjnameByIdx(index); name.starts_with("recording."))
            group.unlink(name);
    state.write_to(group, false);
}

TEST_CASE("merge refuses units that read the samples in different ways") {
    const Scratch scratch;
    const std::string name = GENERATE("a.cs8", "a.fil");
    scratch.write(name, (name == "a.fil" ? fil_header({{"nchans", 256}, {"nbits", 8}}) : "") + with_tone(1000));
    scratch.write("job.yaml", "input: " + name + "\nsample_rate: 1000\ndevice: cpu");
    succeed(scratch, "split job.yaml --units 2 -o units");
    succeed(scratch, "worker units/unit-0000.yaml -o results/0");
    succeed(scratch, "worker units/unit-0001.yaml -o results/1");
    misread(scratch / "results/1/results.h5");
    check_refused(scratch, "merge results -o merged", "in another way");
    succeed(scratch, "worker units/unit-0001.yaml --overwrite -o results/1");
    CHECK(run_ozma(scratch, "merge results -o merged").err.find("another way") == std::string::npos);
    CHECK(exists(scratch / "merged/candidates.csv"));
}

TEST_CASE("a split that runs out of room leaves no unit, and spares the earlier split") {
    const Scratch scratch;
    test_job("peaks").write(scratch);
    // The last unit has two tiles, and only its samples are over the limit.
    const std::string split = "split job.yaml --units 3 --pack --overwrite -o units";
    CHECK(run_ozma(scratch, split, "prlimit --fsize=800000").status == 1);
    CHECK_FALSE(exists(scratch / "units"));
    succeed(scratch, "split job.yaml --units 1 -o units");
    CHECK(run_ozma(scratch, split, "prlimit --fsize=800000").status == 1);
    CHECK(std::distance(fs::directory_iterator(scratch / "units"), {}) == 2);
    succeed(scratch, "worker units/unit-0000.yaml -o result");
}

TEST_CASE("mistakes in the options are found before a pipe is read") {
    const Scratch scratch;
    scratch.write("a.fil", fil_header({{"nchans", 64}, {"nbits", 8}}, {{"fch1", 1400}, {"foff", -1}}));
    scratch.write("a.dada", dada_file(""));
    scratch.write("a.wav", "RIFF" + bytes_of(0U) + "WAVE" + wav_format(1, 16, 1000) + "data" + bytes_of(0U));
    const std::string search = "search - --format cu8 --sample-rate 2.4MHz -o out ";
    for (const auto& [start, arguments, cause] : std::vector<std::array<std::string, 3>>{
             {"", search + "--search pulse", "--center-frequency"},
             {"", search + "--frequency-range 1420MHz:1421MHz", "leave nothing"},
             {"", search + "--channels 3", "--channels"},
             {"", search + "--device opencl:99", "opencl:99"},
             {"", search + "--memory 10MB", "--memory"},
             {"", search + "--bits 2", "Mark5B"},
             {"", search + "missing.cu8", "missing.cu8"},
             {"", search + "--search drift --min-drift 9", "--min-drift"},
             {"", "spectra - --format cu8 --sample-rate 1MHz -f 1024,1000 -o a.h5", "must divide"},
             {"a.fil", "search - --fft-size 64 -o out", "holds spectra already"},
             {"a.fil", "search - --search pulse --dm-min 9 --dm-max 3 -o out", "--dm-min"},
             {"a.dada", "search - --search multibeam -o out", "not a SETI@home work unit"},
             {"a.wav", "search - --swap-iq -o out", "--swap-iq"}}) {
        const Outcome outcome =
            run_ozma(scratch, arguments, "ulimit -f 16384; cat " + start + " /dev/urandom 2>/dev/null |");
        INFO(arguments);
        CHECK(outcome.status == 2);
        CHECK_CONTAINS(outcome.err, cause);
        CHECK(std::distance(fs::directory_iterator(scratch.path()), {}) == 3);
    }
}

TEST_CASE("a failure after a pipe was read keeps its data, and names the copy") {
    const Scratch scratch;
    scratch.write("a.cs8", with_tone(1000));
    const Outcome outcome = run_ozma(scratch, "search - -q --time-range 100s: -o out" + bare, "cat a.cs8 |");
    CHECK(outcome.status == 2);
    CHECK((read_file(kept_copy(outcome)) == read_file(scratch / "a.cs8")));
    succeed(scratch, "search " + kept_copy(outcome).string() + " -o out" + bare);
}

TEST_CASE("the first Ctrl-C ends a pipe and searches what has arrived; another signal keeps the copy") {
    const Scratch scratch;
    scratch.write("a.cs8", with_tone(1000));
    // The feeder keeps the pipe open for as long as the program lives.
    const auto stopped_by = [&](const std::string& signal) {
        return run_ozma(scratch, "search - -o " + signal + bare,
                        "(cat a.cs8; kill -" + signal +
                            " $(cat pid); while kill -0 $(cat pid); do sleep 0.05; done) 2>/dev/null | "
                            "env --default-signal sh -c 'echo $$ >pid; exec \"$0\" \"$@\"'");
    };
    CHECK(stopped_by("INT").status == 0);
    succeed(scratch, "search a.cs8 -o file" + bare);
    CHECK(read_file(scratch / "INT/candidates.csv") == read_file(scratch / "file/candidates.csv"));
    CHECK(std::distance(fs::directory_iterator(scratch / "INT"), {}) ==
          std::distance(fs::directory_iterator(scratch / "file"), {}));
    CHECK(file_size(kept_copy(stopped_by("TERM"))) > 0);
}

} // namespace
} // namespace ozma::test
