// Pipes in, spectra and annotations out, and what is left when a run cannot finish.
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/signals.hpp"
#include "tests/support/writers.hpp"

#include <iostream>
#include <set>

namespace ozma::test {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

Names names_in(const fs::path& folder) {
    Names names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder))
        names.insert(entry.path().filename());
    return names;
}

std::string signals() {
    return Voltages(16).tone(1000, 50).tone(-2000, 100, 5, 6).packed(Format::cs8);
}

TEST_CASE("standard input gives what the file does, and an endless one ends with the time range") {
    const Scratch scratch;
    scratch.write("in.cs8", signals());
    scratch.write("in.dada", dada_file(signals(), {{"TSAMP", "30.517578125"}}));
    const std::string bare = "search - --format cs8 --sample-rate 32768 --overwrite -o out";
    REQUIRE(run_ozma(scratch, "search in.cs8 --sample-rate 32768 -o file").status == 0);
    for (const auto& [arguments, feed] : std::vector<std::pair<std::string, std::string>>{
             {bare, "cat in.cs8 |"},
             {bare + " <in.cs8", ""},
             {bare + " --time-range :16s", "cat in.cs8 /dev/zero 2>/dev/null |"},
             {"search - --overwrite -o out", "cat in.dada |"}}) {
        INFO(feed + arguments);
        REQUIRE(run_ozma(scratch, arguments, feed).status == 0);
        CHECK(read_file(scratch / "out/candidates.csv") == read_file(scratch / "file/candidates.csv"));
    }
    CHECK(run_ozma(scratch, "run out/job.yaml --overwrite", "cat in.dada |").status == 0);
    CHECK(names_in(scratch.path()) == Names{"file", "in.cs8", "in.dada", "out"});

    // These would never end if the pipe were read first.
    const std::string endless = "ulimit -f 4096; yes 2>/dev/null |";
    CHECK_CONTAINS(run_ozma(scratch, "search - -o new", endless).err, "standard input: neither its content");
    CHECK_CONTAINS(run_ozma(scratch, "search - --format cu8 -o new", endless).err, "--sample-rate");
    CHECK_CONTAINS(run_ozma(scratch, "search - --format cu8 --sample-rate 1M -o out", endless).err, "--overwrite");
    CHECK_CONTAINS(run_ozma(scratch, bare, ": |").err, "standard input: is empty");
}

TEST_CASE("spectra takes rawspec's options, and its files can be searched") {
    const Scratch scratch;
    scratch.write("in.cs8", signals());
    const std::string line = "spectra in.cs8 --sample-rate 32768 --center-frequency 1MHz --device cpu ";
    const Outcome outcome = run_ozma(scratch, line + "-f 32768,8 -t 1,128 -o s.h5");
    CHECK_CONTAINS(outcome.out, "s.0000.h5: 16 rows of 1 s, 32768 channels of 1 Hz");
    CHECK_CONTAINS(outcome.out, "s.0001.h5: 512 rows of 31.25 ms, 8 channels of 4.096 kHz");
    CHECK_CONTAINS(run_ozma(scratch, line + "--ffts=1K --ints=4 -o s.fil").out, "s.fil: 128 rows");

    REQUIRE(run_ozma(scratch, "search s.0000.h5 -o out").status == 0);
    const std::vector<Row> rows = read_csv(scratch / "out/candidates.csv");
    REQUIRE(rows.size() == 2);
    CHECK(std::stod(rows[0].at("frequency_hz")) == Approx(1001000).epsilon(1e-12));
    CHECK(rows[1].at("time_s") == "5.5");
    REQUIRE(run_ozma(scratch, "run out/job.yaml -o again").status == 0);
    CHECK(read_file(scratch / "again/candidates.csv") == read_file(scratch / "out/candidates.csv"));

    CHECK_CONTAINS(run_ozma(scratch, line + "-o s.fil").err, "--overwrite");
    CHECK_CONTAINS(run_ozma(scratch, line + "-o s.txt").err, ".h5 or .fil");
    CHECK_CONTAINS(run_ozma(scratch, line + "-f 8,16,32 -t 1,2 -o t.h5").err, "-f lists 3 sizes and -t 2");
}

TEST_CASE("a search of SigMF writes annotations beside a link to the samples") {
    const Scratch scratch;
    const std::string meta = sigmf_meta("ci8", R"(, "core:sample_rate": 32768)");
    scratch.write("caf\u00e9 1.sigmf-meta", meta);
    scratch.write("caf\u00e9 1.sigmf-data", signals());
    REQUIRE(run_ozma(scratch, "search 'caf\u00e9 1.sigmf-meta' -o out").status == 0);
    CHECK(read_file(scratch / "caf\u00e9 1.sigmf-meta") == meta);
    CHECK_CONTAINS(read_file(scratch / "out/candidates.sigmf-meta"), "\"core:freq_upper_edge\": 1000.5");
    CHECK_CONTAINS(run_ozma(scratch, "info out/candidates.sigmf-meta").out, "524288 samples");
    CHECK_CONTAINS(run_ozma(scratch, "search out/candidates.sigmf-meta -o out --overwrite").err, "is the input");

    scratch.write("in.cs8", signals());
    REQUIRE(run_ozma(scratch, "search in.cs8 --sample-rate 1M -o out --overwrite").status == 0);
    CHECK(names_in(scratch / "out") == Names{"candidates.csv", "job.yaml", "report.html", "results.h5"});
    CHECK(file_size(scratch / "caf\u00e9 1.sigmf-data") == signals().size());
}

TEST_CASE("no output replaces the input, and a full disk leaves nothing") {
    const Scratch scratch;
    scratch.write("in.cs8", signals());
    const std::string line = " in.cs8 --sample-rate 1M --device cpu --overwrite -o ";
    REQUIRE(run_ozma(scratch, "spectra" + line + "results.h5").status == 0);
    const std::string before = read_file(scratch / "results.h5");
    CHECK_CONTAINS(run_ozma(scratch, "spectra results.h5 --overwrite -o ./results.h5").err, "is the input");
    CHECK_CONTAINS(run_ozma(scratch, "search results.h5 --overwrite -o .").err, "is the input");

    for (const std::string& arguments :
         {"spectra" + line + "results.h5", "spectra" + line + "new.fil", "search" + line + "new/deep"}) {
        const Outcome outcome = run_ozma(scratch, arguments, "ulimit -f 16;");
        CHECK(outcome.status == 1);
        CHECK_CONTAINS(outcome.err, "cannot be written: File too large");
    }
    CHECK(run_ozma(scratch, "spectra" + line + "/proc/new.h5").status == 2);
    CHECK(names_in(scratch.path()) == Names{"in.cs8", "results.h5"});
    CHECK((read_file(scratch / "results.h5") == before));
}

TEST_CASE("an interrupt leaves no draft, and the next run removes one that a kill left") {
    const Scratch scratch;
    fs::resize_file(scratch.write("long.cs8", "ab"), std::uint64_t{1} << 40); // takes no room, and minutes to read
    // The shell waits for the draft, and signals the process that its name holds.
    const auto stopped_by = [&](const std::string& signal) {
        return run_ozma(scratch, "spectra long.cs8 --sample-rate 1M --device cpu -t 1M -o s.h5",
                        "{ (until [ -s .s.h5.*.draft ]; do sleep 0.05; done; kill -" + signal +
                            " $(ls .s.h5.*.draft | cut -d. -f4)) & } && env --default-signal");
    };
    for (const char* const signal : {"INT", "TERM", "HUP"}) {
        CHECK(stopped_by(signal).status != 0);
        CHECK(names_in(scratch.path()) == Names{"long.cs8"});
    }
    stopped_by("KILL");
    CHECK(names_in(scratch.path()).size() == 3); // with the draft and the lock
    CHECK(run_ozma(scratch, "spectra long.cs8 --sample-rate 1M --device cpu --time-range :1 -o s.h5").status == 0);
    CHECK(names_in(scratch.path()) == Names{"long.cs8", "s.h5"});
}

TEST_CASE("what is beyond the limits is refused within 2 GB of memory") {
    if (is_sanitized) {
        std::cout << "SKIPPED: a sanitizer cannot start under a limit on addresses\n";
        return;
    }
    const Scratch scratch;
    fs::resize_file(scratch.write("wide.dada", dada_file("", {{"NCHAN", "65536"}})), std::uint64_t{1} << 33);
    scratch.write("deep.yaml", "input: " + std::string(4'000'000, '['));
    std::string items;
    for (int i = 0; i < 2'000'000; ++i)
        items += "a,";
    scratch.write("long.yaml", "input: [" + items + "a]");
    std::string aliases = "mask: &a0 [1]\n";
    for (int i = 1; i < 40; ++i)
        aliases += "x" + std::to_string(i) + ": &a" + std::to_string(i) + " [*a" + std::to_string(i - 1) + ", *a" +
                   std::to_string(i - 1) + "]\n";
    scratch.write("aliases.yaml", aliases);
    for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
             {"search wide.dada --device cpu -o out", "MB are to be had"},
             {"spectra wide.dada --device cpu -f 16384 -o out.h5", "MB are to be had"},
             {"search wide.dada --fft-size 32M -o out", "from 2 to 16777216"},
             {"run deep.yaml", "nested"},
             {"run long.yaml", "values"},
             {"run aliases.yaml", "aliases.yaml:1"}}) {
        const Outcome outcome = run_ozma(scratch, arguments, "ulimit -v 2000000;");
        CHECK(outcome.status == 2);
        CHECK_CONTAINS(outcome.err, cause);
        CHECK(outcome.peak_bytes < 500'000'000);
    }
}

} // namespace
} // namespace ozma::test
