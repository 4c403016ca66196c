#include "pipeline/core/names.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/work_unit.hpp"

namespace ozma::test {
namespace {

const std::string on_cpu = "multibeam unit.sah -o out --device cpu ";

// One spike, at 100 Hz from the base and 68 s.
WorkUnit spike_unit() {
    return WorkUnit().set("chirp_limit", "0").tone(100, 0, [](double t) { return t >= 64 && t < 72 ? 5 : 0; });
}

TEST_CASE("multibeam writes result.sah beside the usual outputs, and its job repeats it") {
    const Scratch scratch;
    scratch.write("unit.sah", spike_unit().text());
    const Outcome first = run_ozma(scratch, on_cpu);
    REQUIRE(first.status == 0);
    CHECK_CONTAINS(first.out, "Time by stage: spectra and spikes");
    CHECK(exists(scratch / "out/results.h5"));
    const std::vector<Row> rows = read_csv(scratch / "out/candidates.csv");
    REQUIRE(rows.size() == 1);
    CHECK(rows[0].at("kind") == "spike");
    CHECK(rows[0].at("frequency_hz") == "1420000100");
    CHECK(rows[0].at("time_s") == "68");
    CHECK(rows[0].at("bin") == std::to_string(16384 + 3200));

    const std::string sah = read_file(scratch / "out/result.sah");
    CHECK_CONTAINS(sah, "<result>\n<workunit_header>\n  <name>simulated</name>\n");
    CHECK_CONTAINS(sah, "\n  <freq>1420000100</freq>\n  <detection_freq>1420000100</detection_freq>\n");
    CHECK_CONTAINS(sah, "</spike>\n<best_spike>\n  <peak_power>");
    CHECK(sah.ends_with("</best_pulse>\n<setiathome_version>8.00</setiathome_version>\n</result>\n"));

    CHECK(run_ozma(scratch, "run out/job.yaml -o again --threads 1").status == 0);
    CHECK(read_file(scratch / "again/result.sah") == sah);
    scratch.write("job.yaml", "input: unit.sah\noutput: by_job\nsearch: multibeam\ndevice: cpu\n");
    CHECK(run_ozma(scratch, "run job.yaml").status == 0);
    CHECK(read_file(scratch / "by_job/result.sah") == sah);
    CHECK_CONTAINS(run_ozma(scratch, on_cpu + "--resume").err, "already holds");
    CHECK(run_ozma(scratch, on_cpu).status == 2);
}

TEST_CASE("resuming takes only a result.sah of the same header for done") {
    const Scratch scratch;
    scratch.write("unit.sah", spike_unit().text());
    REQUIRE(run_ozma(scratch, on_cpu).status == 0);
    const std::string sah = read_file(scratch / "out/result.sah");
    remove(scratch / "out/result.sah");
    CHECK(run_ozma(scratch, on_cpu + "--resume").status == 0);
    CHECK(read_file(scratch / "out/result.sah") == sah);

    scratch.write("unit.sah", spike_unit().set("chirp_limit", "0.01").text());
    CHECK_CONTAINS(run_ozma(scratch, on_cpu + "--resume").err, "another header");
    remove(scratch / "out/candidates.csv");
    CHECK_CONTAINS(run_ozma(scratch, on_cpu + "--resume").err, "another header");
    CHECK(read_file(scratch / "out/result.sah") == sah);
}

TEST_CASE("the peaks search's candidates come with multibeam's only when asked for") {
    const Scratch scratch;
    scratch.write("unit.sah", WorkUnit()
                                  .set("analysis_fft_lengths", "8192")
                                  .set("chirp_limit", "0")
                                  .tone(50, 0, [](double) { return 0.6; })
                                  .text());
    CHECK(run_ozma(scratch, on_cpu).status == 0);
    CHECK(read_csv(scratch / "out/candidates.csv").empty());
    CHECK(run_ozma(scratch, "search unit.sah -o both --device cpu --search peaks,multibeam").status == 0);
    CHECK(read_csv(scratch / "both/candidates.csv").at(0).at("kind") == "line");
    CHECK(exists(scratch / "both/result.sah"));
}

TEST_CASE("someone else's result.sah is never replaced, and an earlier one of Ozma's never stays") {
    const Scratch scratch;
    scratch.write("unit.sah", spike_unit().text());
    REQUIRE(run_ozma(scratch, on_cpu).status == 0);
    REQUIRE(run_ozma(scratch, "search unit.sah -o out --device cpu --overwrite").status == 0);
    CHECK_FALSE(exists(scratch / "out/result.sah"));

    scratch.write("out/result.sah", "<result>theirs");
    CHECK_CONTAINS(run_ozma(scratch, on_cpu + "--overwrite").err, "result.sah: would be replaced");
    CHECK(run_ozma(scratch, "search unit.sah -o out --device cpu --overwrite").status == 0);
    CHECK(read_file(scratch / "out/result.sah") == "<result>theirs");
}

TEST_CASE("an overflow is a success with a warning, and its result stays open") {
    const Scratch scratch;
    scratch.write("unit.sah", WorkUnit().tone(100, 0, [](double) { return 100; }).text());
    const Outcome outcome = run_ozma(scratch, on_cpu);
    CHECK(outcome.status == 0);
    CHECK_CONTAINS(outcome.err, "result_overflow");
    CHECK(read_csv(scratch / "out/candidates.csv").size() == 30);
    CHECK(read_file(scratch / "out/result.sah").ends_with("</spike>\n"));
    CHECK_CONTAINS(run_ozma(scratch, "compare out out").out, "Strongly similar: 30 of 30");
}

TEST_CASE("multibeam refuses what is not a whole unit, and leaves nothing") {
    const Scratch scratch;
    const std::string text = spike_unit().text();
    scratch.write("unit.sah", text);
    scratch.write("short.sah", text.substr(0, text.size() / 2));
    scratch.write("bad.sah", with_element(text, "chirp_resolution", "0"));
    scratch.write("noise.cs8", text.substr(4000));
    const auto [line, cause] = GENERATE(table<std::string, std::string>(
        {{"multibeam short.sah", "short.sah: the work unit is cut short"},
         {"multibeam bad.sah", "bad.sah: its <chirp_resolution> is 0"},
         {"search noise.cs8 --sample-rate 1k --search multibeam", "noise.cs8: is not a SETI@home work unit"},
         {"search unit.sah --search multibeam --time-range 0:64", "takes a whole unit"},
         {"search unit.sah --search multibeam --swap-iq", "goes by the unit's header"},
         {"search unit.sah --search multibeam --start-time 2020-01-01", "goes by the unit's header"},
         {"multibeam unit.sah --device cpu --memory 10MB", "raise --memory or search a smaller unit"},
         {"search unit.sah --search multibeam --sample-rate 2k", "goes by the unit's header"}}));
    const Outcome outcome = run_ozma(scratch, line + " -o out");
    CHECK(outcome.status == 2);
    CHECK_CONTAINS(outcome.err, cause);
    CHECK_FALSE(exists(scratch / "out"));
}

TEST_CASE("multibeam catches a device that skips any one kind of kernel", "[slow]") {
    const Scratch scratch;
    scratch.write("unit.sah", spike_unit().text());
    const std::string kernel =
        GENERATE("transform", "score_autocorrelations", "score_gaussians", "scan_segments", "score_pulses");
    CAPTURE(kernel);
    const std::string faulty = "LD_PRELOAD='" OZMA_FAULTY_DRIVER "' OZMA_SKIPPED_KERNEL=" + kernel;
    const Outcome redone = run_ozma(scratch, "multibeam unit.sah -o out --device opencl", faulty);
    CHECK(redone.status == 0);
    CHECK_CONTAINS(redone.err, "disagrees with FFTW: in the known-answer test");
    CHECK(read_csv(scratch / "out/candidates.csv").size() == 1);
    CHECK(run_ozma(scratch, "multibeam unit.sah -o verified --device opencl --verify", faulty).status == 3);
}

TEST_CASE("multibeam catches a device that stops after the known-answer test") {
    const Scratch scratch;
    scratch.write("unit.sah", spike_unit().text());
    // Planning and that test take under 20 launches, and the search 13.
    const Outcome redone = run_ozma(scratch, "multibeam unit.sah -o out --device opencl",
                                    "LD_PRELOAD='" OZMA_FAULTY_DRIVER "' OZMA_GOOD_LAUNCHES=25");
    CHECK_CONTAINS(redone.err, "disagrees with FFTW: at 0 Hz/s");
    CHECK(read_csv(scratch / "out/candidates.csv").size() == 1);
}

std::string result_with(const std::string& signals) {
    return "<result>\n<workunit_header><name>u</name></workunit_header>\n" + signals + "</result>\n";
}

// With every kind's elements, of which a reader takes its own.
std::string signal_of(const std::string& tag) {
    std::string text = "<" + tag + ">\n";
    for (const std::string_view name : split("peak_power mean_power time ra decl delay freq detection_freq fft_len "
                                             "chirp_rate sigma chisqr null_chisqr max_power period snr thresh len_prof",
                                             ' '))
        text += replaced("  <_>10</_>\n", "_", name);
    return text + "</" + tag + ">\n";
}

TEST_CASE("compare holds each element to its tolerance, power and chirp rate too") {
    const auto [kind, tag, near, far] = GENERATE(
        table<std::string, std::string, std::string, std::string>({{"spike", "peak_power", "10.1", "10.11"},
                                                                   {"spike", "chirp_rate", "10.009", "10.011"},
                                                                   {"spike", "freq", "9.991", "9.989"},
                                                                   {"spike", "time", "10.00001", "10.00002"},
                                                                   {"spike", "ra", "34.0006", "10.0007"},
                                                                   {"spike", "decl", "10.009", "10.011"},
                                                                   {"best_spike", "fft_len", "10", "20"},
                                                                   {"autocorr", "delay", "10.1", "10.11"},
                                                                   {"gaussian", "chisqr", "10.1", "10.11"},
                                                                   {"gaussian", "sigma", "10.1", "10.11"},
                                                                   {"pulse", "period", "10.009", "10.011"},
                                                                   {"pulse", "snr", "10.1", "10.11"},
                                                                   {"pulse", "thresh", "10.1", "10.11"},
                                                                   {"triplet", "period", "10.1", "10.11"},
                                                                   {"best_triplet", "mean_power", "10.1", "10.11"}}));
    const Scratch scratch;
    const std::string text = result_with(signal_of(kind));
    scratch.write("a.sah", text);
    scratch.write("near.sah", replaced(with_element(text, tag, near), "\n", "\r\n"));
    scratch.write("far.sah", with_element(text, tag, far));
    CHECK(run_ozma(scratch, "compare a.sah near.sah").status == 0);
    const Outcome outcome = run_ozma(scratch, "compare a.sah far.sah");
    CHECK(outcome.status == 3);
    CHECK_CONTAINS(outcome.out, tag + " is 10, and " + far + " in B");
}

TEST_CASE("compare names the signals that one result lacks, and refuses what is no whole result") {
    const Scratch scratch;
    const std::string text = result_with(signal_of("spike") + signal_of("pulse"));
    scratch.write("two.sah", text);
    scratch.write("one.sah", result_with(signal_of("spike")));
    const Outcome outcome = run_ozma(scratch, "compare one.sah two.sah");
    CHECK(outcome.status == 3);
    CHECK_CONTAINS(outcome.out, "only in B: pulse of power 10");
    CHECK_CONTAINS(outcome.out, "Weakly similar: 1 of 1 signal in A and 1 of 2 in B");

    const auto refusal = [&](const std::string& content) {
        scratch.write("bad.sah", content);
        const Outcome refused = run_ozma(scratch, "compare two.sah bad.sah");
        CHECK(refused.status == 2);
        return refused.err;
    };
    CHECK_CONTAINS(refusal(""), "bad.sah: is not a SETI@home result");
    CHECK_CONTAINS(refusal(text.substr(0, text.find("<pulse>"))), "no </result>");
    CHECK_CONTAINS(refusal(text.substr(0, text.find("</pulse>"))), "cut short inside a <pulse>");
    CHECK_CONTAINS(refusal(result_with(replaced(signal_of("spike"), "</spike>", "") + signal_of("spike"))),
                   "left open");
    CHECK_CONTAINS(refusal(result_with(signal_of("best_spike") + signal_of("best_spike"))), "given twice");
    CHECK_CONTAINS(refusal(text + text), "more than one result");
    CHECK_CONTAINS(refusal(replaced(text, "</workunit_header>", "")), "no end to its <workunit_header>");
    CHECK_CONTAINS(refusal(with_element(text, "freq", "nan")), "<freq> of <spike>");
    CHECK_CONTAINS(refusal(result_with("<ozma_format_version>2</ozma_format_version>")), "later Ozma");
}

} // namespace
} // namespace ozma::test
