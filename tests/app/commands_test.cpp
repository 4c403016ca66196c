#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"

#include <nlohmann/json.hpp>

#include <numbers>

namespace ozma::test {
namespace {

TEST_CASE("info describes a recording, as text or JSON") {
    const Scratch scratch;
    scratch.write("a.bin", "\1\2\3\4\5\6");
    const std::string line = "info a.bin --format cs8 --sample-rate 2.5MHz ";
    CHECK_CONTAINS(run_ozma(scratch, line).out, "2.5 MHz");
    CHECK_CONTAINS(run_ozma(scratch, line + "--center-frequency 1G --sideband lsb").out, "\nSideband          lower\n");
    CHECK(nlohmann::json::parse(run_ozma(scratch, line + "--json --samples 2").out) == nlohmann::json::parse(R"({
        "format": "cs8", "sample_rate_hz": 2.5e6, "center_frequency_hz": null, "start_time": null, "channels": 1,
        "polarizations": 1, "bits": 8, "complex": true, "samples": 3, "duration_s": 1.2e-6, "source": null,
        "captures": [{"first_sample": 0, "start_s": 0, "center_frequency_hz": null}],
        "first_samples": [[1, 2], [3, 4]]})"));
}

TEST_CASE("simulated signals are found where and as strong as they were put, in every format") {
    const std::string format = GENERATE("cu8", "cs8", "cs16", "cf32", "cs1");
    const Scratch scratch;
    REQUIRE(run_ozma(scratch, "simulate -o a." + format +
                                  " --sample-rate 32768 --duration 40s --tone -3kHz:50 --burst 5kHz:300:17s")
                .status == 0);
    REQUIRE(run_ozma(scratch, "search a." + format + " --sample-rate 32768 -o out --device cpu").status == 0);
    const std::vector<Row> rows = read_csv(scratch / "out/candidates.csv");
    REQUIRE(rows.size() == 2);
    const double kept = format == "cs1" ? 0.637 : 1; // one bit keeps 2 / pi of a weak signal
    CHECK(number(rows[0], "frequency_hz") == -3000);
    CHECK(number(rows[0], "power") == Approx(1 + 50 * kept).epsilon(0.12));
    CHECK(number(rows[1], "frequency_hz") == 5000);
    CHECK(number(rows[1], "time_s") == 17.5);
    CHECK(number(rows[1], "power") == Approx(300 * kept).epsilon(0.3));
}

TEST_CASE("simulated real samples have their tones, slope and pulses as asked") {
    const std::string format = GENERATE("ru8", "rs8", "rs16", "rf32");
    const Scratch scratch;
    const auto search = [&](const std::string& common, const std::string& signals, const std::string& options) {
        REQUIRE(run_ozma(scratch, fmt::format("simulate -o a.{} --overwrite {} {}", format, common, signals)).status ==
                0);
        REQUIRE(
            run_ozma(scratch, fmt::format("search a.{} -o out --overwrite --device cpu {} {}", format, common, options))
                .status == 0);
        return read_csv(scratch / "out/candidates.csv");
    };
    // The noise's response is 1 + 0.8 sin(2 pi offset / rate), for an amplitude ratio of 3 across the band.
    const std::vector<Row> tones = search("--sample-rate 32768", "--slope 9.54 --tone 0:50 --tone 4096:50", "");
    REQUIRE(tones.size() == 2);
    CHECK(number(tones[0], "frequency_hz") == 8192);
    CHECK(number(tones[0], "power") == Approx(51).epsilon(0.12));
    CHECK(number(tones[1], "frequency_hz") == 12288);
    CHECK(number(tones[1], "power") == Approx(1 + 50 / (1 + 0.8 / std::numbers::sqrt2)).epsilon(0.12));

    const std::string side = format == "rs8" ? "lower" : "upper";
    const std::vector<Row> pulses =
        search("--sample-rate 5MHz --center-frequency 1420MHz --sideband " + side,
               "--samples 256K --pulse 100:200:20ms:102.4us", "--search pulse --dm-min 90 --dm-max 110");
    REQUIRE(pulses.size() == 1);
    CHECK(number(pulses[0], "time_s") == Approx(0.02).margin(5e-5));
    CHECK(number(pulses[0], "dm") == Approx(100).margin(3));
    CHECK(number(pulses[0], "snr") == Approx(200).epsilon(0.2));
}

TEST_CASE("a simulated tone drifts, a burst lasts and the noise slopes as asked") {
    const Scratch scratch;
    const auto search = [&](const std::string& signals) {
        REQUIRE(run_ozma(scratch, "simulate -o a.cf32 --overwrite --sample-rate 32768 " + signals).status == 0);
        REQUIRE(run_ozma(scratch, "search a.cf32 --overwrite --sample-rate 32768 -o out --device cpu").status == 0);
        return read_csv(scratch / "out/candidates.csv");
    };
    REQUIRE(run_ozma(scratch, "simulate -o b.cf32 --sample-rate 32768 --tone 1kHz:1e18:-3").status == 0);
    const Samples z = first_samples(*open_recording({.files = {scratch / "b.cf32"}, .sample_rate_hz = 1}), 0, 1U << 21);
    constexpr std::size_t at_50_s = std::size_t{50} * 32768;
    CHECK(std::arg(z[at_50_s + 1] / z[at_50_s]) / (2 * std::numbers::pi) * 32768 == Approx(850).margin(0.01));

    CHECK(number(search("--burst 1kHz:500:10:4").at(0), "width_s") == 4);
    const std::vector<Row> tilted = search("--slope 10 --tone -8192:100 --tone 8192:100");
    CHECK((number(tilted.at(0), "power") - 1) / (number(tilted.at(1), "power") - 1) == Approx(10).epsilon(0.15));
    CHECK(number(tilted.at(0), "frequency_hz") == -8192);
}

TEST_CASE("a simulation depends on its seed alone, and replaces no file unasked") {
    const Scratch scratch;
    const auto simulate = [&](const std::string& options) {
        return run_ozma(scratch, "simulate --samples 200000 " + options).status;
    };
    REQUIRE(simulate("-o a.cs8") + simulate("-o b.bin --format cs8") + simulate("-o c.cs8 --seed 2") == 0);
    CHECK(file_size(scratch / "a.cs8") == 400000);
    CHECK((read_file(scratch / "a.cs8") == read_file(scratch / "b.bin")));
    CHECK((read_file(scratch / "a.cs8") != read_file(scratch / "c.cs8")));
    for (const char* options : {"-o a.cs8", "-o d.vdif", "-o d.cs8 --tone 9MHz:1", "-o d.cs8 --tone 1kHz",
                                "-o d.cs8 --burst 0:9:1h", "-o d.cs8 --duration 1", "-o none/d.cs8"})
        CHECK(simulate(options) == 2);
    CHECK_FALSE(exists(scratch / "d.cs8"));
}

TEST_CASE("the demo finds the signals that its job lists") {
    const Scratch scratch;
    REQUIRE(run_ozma(scratch, "run '" OZMA_SOURCE_DIR "/data/demo.yaml' -o out").status == 0);
    const std::vector<Row> rows = read_csv(scratch / "out/candidates.csv");
    REQUIRE(rows.size() == 3);
    CHECK(number(rows[0], "frequency_hz") == Approx(1420.405752e6).epsilon(0).margin(39));
    CHECK(number(rows[1], "frequency_hz") == Approx(1420.8e6).epsilon(0).margin(39));
    CHECK(number(rows[1], "time_s") == Approx(0.5046).margin(0.007));
    CHECK(number(rows[2], "frequency_hz") == Approx(1419.4e6).epsilon(0).margin(39));
}

TEST_CASE("devices lists FFTW and OpenCL") {
    const Outcome outcome = run_ozma(Scratch(), "devices");
    CHECK(outcome.out.starts_with("cpu "));
    CHECK_CONTAINS(outcome.out, "\nopencl:0 ");
    CHECK_CONTAINS(outcome.out, "(default)");
}

TEST_CASE("verify passes a sound device and fails a faulty one", "[slow]") {
    const Outcome sound = run_ozma(Scratch(), "verify --only fft --max-size 4");
    CHECK(sound.status == 0);
    CHECK_CONTAINS(sound.out, "All 39 checks pass");
    const Outcome faulty = run_ozma(Scratch(), "verify --only fft --max-size 4",
                                    "LD_PRELOAD='" OZMA_FAULTY_DRIVER "' OZMA_GOOD_LAUNCHES=12");
    CHECK(faulty.status == 3);
    CHECK_CONTAINS(faulty.out, "WRONG");
}

TEST_CASE("verify checks real transforms both ways") {
    CHECK_CONTAINS(run_ozma(Scratch(), "verify --only real --max-size 8").out, "All 4 checks pass");
    const Outcome faulty = run_ozma(Scratch(), "verify --only real --max-size 4 --json",
                                    "OZMA_CACHE_DIR= LD_PRELOAD='" OZMA_FAULTY_DRIVER "' OZMA_BAD_SOURCE='TANGLED 1'");
    CHECK(faulty.status == 1);
    const nlohmann::json checks = nlohmann::json::parse(faulty.out)["checks"];
    CHECK(checks.at(0)["status"] == "ok");
    CHECK(checks.at(1)["status"] == "failed");
}

TEST_CASE("a centre frequency that lacks its unit gets a warning") {
    const Scratch scratch;
    scratch.write("a.cs8", "\1\2\3\4");
    const auto messages = [&](const std::string& frequency) {
        return run_ozma(scratch, "info a.cs8 --sample-rate 2.4MHz --center-frequency " + frequency).err;
    };
    CHECK_CONTAINS(messages("1420.4"), "warning: a centre frequency of 1.4204 kHz");
    CHECK((messages("1420.4MHz") + messages("0")).empty());
}

TEST_CASE("output that was lost is a failure, also if it was flushed along the way") {
    const Scratch scratch;
    scratch.write("a.cs8", random_bytes(4096));
    REQUIRE(run_ozma(scratch, "search a.cs8 --sample-rate 1k -o out --device cpu").status == 0);
    CHECK(run_ozma(scratch, "compare out out", R"(sh -c '"$0" "$@" >/dev/full')").status == 1);
}

} // namespace
} // namespace ozma::test
