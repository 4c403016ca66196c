#include "pipeline/core/names.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/writers.hpp"

#include <H5Cpp.h>
#include <nlohmann/json.hpp>

namespace ozma::test {
namespace {

const std::string band = " --sample-rate 2.5MHz --center-frequency 1420MHz ";

double pulse_attribute(const std::filesystem::path& results, const std::string& name) {
    double value = 0;
    H5::H5File(results.string(), H5F_ACC_RDONLY)
        .openGroup("pulse")
        .openAttribute(name)
        .read(H5::PredType::NATIVE_DOUBLE, &value);
    return value;
}

TEST_CASE("a pulse search prints its plan, writes Heimdall's and PRESTO's lists, and repeats from its job") {
    const Scratch folder;
    const Outcome made = run_ozma(
        folder,
        "simulate -o a.cs8 --samples 64K --sideband lower --pulse 105:60:20ms:3.2us --pulse 95:25:10ms:102.4us");
    CHECK_CONTAINS(made.err, "--center-frequency 1420000000 --sideband lower --search pulse");
    const std::string search = "search a.cs8 --sideband lower --device cpu --dm-min 80 --dm-max 120" + band;
    const Outcome outcome = run_ozma(folder, search + "--search pulse -o out");
    REQUIRE(outcome.status == 0);
    CHECK_CONTAINS(outcome.err, "DMs from 80 to 120");
    CHECK_CONTAINS(outcome.out, "0% was masked as interference");
    const std::vector<Row> rows = read_csv(folder / "out/candidates.csv");
    REQUIRE(rows.size() == 2);
    CHECK(rows[0].at("kind") == "pulse");
    CHECK(number(rows[0], "time_s") == Approx(0.02).margin(3.2e-6));
    CHECK(number(rows[0], "dm") == Approx(105).margin(0.5));
    CHECK(number(rows[0], "width_s") == Approx(3.2e-6));
    CHECK(number(rows[0], "snr") == Approx(60).epsilon(0.25));
    CHECK(number(rows[0], "frequency_hz") == 1421.25e6);
    CHECK(pulse_attribute(folder / "out/results.h5", "dm_max") == 120);
    CHECK(pulse_attribute(folder / "out/results.h5", "snr_loss") == 0.1);

    const std::string heimdall = read_file(folder / "out/candidates.cand");
    const std::vector<std::string_view> fields = split(split(trimmed(heimdall), '\n').at(1), '\t');
    REQUIRE(fields.size() == 9);
    const auto field = [&](std::size_t i) { return std::stod(std::string(fields[i])); };
    CHECK(field(0) == Approx(number(rows[0], "sigma")));
    CHECK(field(1) == Approx(50000).margin(8));
    CHECK(field(2) == Approx(number(rows[0], "time_s")));
    CHECK(field(3) == 3);
    CHECK(field(5) == Approx(number(rows[0], "dm")));
    CHECK(field(8) - field(7) == 7);
    const std::string presto = read_file(folder / "out/candidates.singlepulse");
    REQUIRE(presto.starts_with("# DM      Sigma      Time (s)     Sample    Downfact\n"));
    std::array<char, 64> line{};
    std::snprintf(line.data(), line.size(), "%7.2f %7.2f %13.6f %10d     %3d\n", field(5), field(0), field(2),
                  static_cast<int>(field(1)), 8);
    CHECK(presto.ends_with(line.data()));

    REQUIRE(run_ozma(folder, "run out/job.yaml -o again").status == 0);
    CHECK(read_file(folder / "again/candidates.csv") == read_file(folder / "out/candidates.csv"));
    CHECK_CONTAINS(run_ozma(folder, search + "--search pulse -o out --resume").err, "already holds");
    CHECK_CONTAINS(run_ozma(folder, search + "--search pulse -o out --resume --snr-loss 5%").err, "another snr_loss");

    // Another search takes the lists away with the rest, and a user's own files stay.
    CHECK_CONTAINS(run_ozma(folder, search + "-o out --overwrite").err, "do nothing without --search pulse");
    CHECK_FALSE(exists(folder / "out/candidates.cand"));
    folder.write("out/candidates.cand", "mine");
    CHECK_CONTAINS(run_ozma(folder, search + "--search pulse -o out --overwrite").err, "would be replaced");
    CHECK(run_ozma(folder, search + "-o out --overwrite").status == 0);
    CHECK(read_file(folder / "out/candidates.cand") == "mine");
}

TEST_CASE("simulated periodic pulses are folded, beside the other searches") {
    const Scratch folder;
    REQUIRE(
        run_ozma(folder,
                 "simulate -o a.cs8 --sample-rate 500kHz --samples 1M --pulse 300:2.2:3ms:200us:21.7ms --tone 100kHz:3")
            .status == 0);
    const std::string searches = GENERATE("peaks,pulse", "peaks,drift,pulse");
    const Outcome outcome = run_ozma(
        folder,
        "search a.cs8 --sample-rate 500kHz --center-frequency 1420MHz --dm-min 250 --dm-max 350 --min-width 100us "
        "--min-period 10ms --max-period 50ms --resolution 15Hz --device cpu -o out --search " +
            searches);
    REQUIRE(outcome.status == 0);
    CHECK_CONTAINS(outcome.out, "period (s)");
    std::map<std::string, Row> kinds;
    for (const Row& row : read_csv(folder / "out/candidates.csv"))
        CHECK(kinds.emplace(row.at("kind"), row).second);
    CHECK(kinds.size() == split(searches, ',').size());
    CHECK(kinds.contains("line"));
    CHECK(number(kinds.at("periodic"), "period_s") == Approx(21.7e-3).epsilon(1e-4));
    CHECK(number(kinds.at("periodic"), "time_s") == Approx(3e-3).margin(2e-4));
    CHECK(read_file(folder / "out/candidates.cand").empty());
}

TEST_CASE("each capture of a SigMF recording is searched at its own frequency, and its pulses are annotated") {
    const Scratch folder;
    const Tuning lower{.center_hz = 1000e6, .top_hz = 1001.25e6};
    folder.write("a.sigmf-data", with_pulses(Voltages(1), {{50, 9000, 4, 200}}).packed() +
                                     with_pulses(Voltages(1, 32768, 2), {{50, 5000, 4, 300}}, lower).packed());
    folder.write(
        "a.sigmf-meta",
        sigmf_meta(
            "cf32_le", "",
            R"({"core:sample_start": 0, "core:frequency": 1420e6}, {"core:sample_start": 32768, "core:frequency": 1000e6})"));
    REQUIRE(
        run_ozma(folder,
                 "search a.sigmf-meta --sample-rate 2.5MHz --search pulse --dm-min 45 --dm-max 55 --device cpu -o out")
            .status == 0);
    const std::vector<Row> rows = read_csv(folder / "out/candidates.csv");
    REQUIRE(rows.size() == 2);
    CHECK(number(rows[0], "time_s") * 2.5e6 == Approx(32768 + 5000).margin(5));
    CHECK(number(rows[0], "frequency_hz") == 1001.25e6);
    CHECK(number(rows[0], "dm") == Approx(50).margin(0.5));
    const nlohmann::json first =
        nlohmann::json::parse(read_file(folder / "out/candidates.sigmf-meta"))["annotations"][0];
    CHECK(first["core:sample_start"].get<double>() == Approx(9000).margin(10));
    CHECK(first["core:sample_count"].get<double>() == Approx(50 * Tuning{}.sweep()).margin(20));
    CHECK(first["core:freq_lower_edge"].get<double>() == Approx(1418.75e6).margin(100));
    CHECK(first["core:freq_upper_edge"].get<double>() == Approx(1421.25e6).margin(100));
}

TEST_CASE("settings that a pulse search cannot use are refused at once") {
    const Scratch folder;
    folder.write("a.cs8", random_bytes(200000));
    folder.write("short.cs8", random_bytes(200));
    const std::string search = "search a.cs8 --search pulse -o out";
    for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
             {search + " --sample-rate 2.5MHz", "--center-frequency"},
             {search + " --sample-rate 2.5MHz --center-frequency 1MHz", "0 Hz"},
             {search + " --sample-rate 2.5MHz --center-frequency 50MHz --dm-min 500",
              "too short for a pulse beyond DM"},
             {search + band + "--dm-min 2000", "--dm-min 2000 is above --dm-max 1000"},
             {search + band + "--dm-step 1e-9", "--dm-step"},
             {search + band + "--dm-max 1e30", "beyond any DM"},
             {search + band + "--snr-loss 10", "10% or 0.1"},
             {search + band + "--min-width 2ms --max-width 1ms", "--min-width is above"},
             {search + band + "--min-period 2 --max-period 1", "--min-period is above"},
             {search + band + "--fold-bins 4", "--fold-bins"},
             {search + band + "--max-width -1", "-1"},
             {search + band + "--memory 50MB", "raise --memory"},
             {"search short.cs8 --search pulse -o out" + band, "too short"},
             {"simulate -o b.cs8 --pulse 100:10", "3 to 7 values"},
             {"simulate -o b.cs8 --pulse 100:10:50", "after the recording's end"},
             {"simulate -o b.cs8 --pulse 1e9:10:0.1", "the most is"},
             {"simulate -o b.cs8 --pulse 10:10:0.1:1ms:10us", "shorter than the pulse"}}) {
        const Outcome outcome = run_ozma(folder, arguments);
        INFO(arguments);
        CHECK(outcome.status == 2);
        CHECK_CONTAINS(outcome.err, cause);
    }
    CHECK_FALSE(exists(folder / "out"));
    CHECK_FALSE(exists(folder / "b.cs8"));
}

TEST_CASE("a pulse search that outgrows a GPU's largest buffer is spread over several", "[slow]") {
    const Scratch folder;
    folder.write("a.fil", Dynamic(2000, 64).pulse({300, 1000, 3, 20}).fil());
    // The spectra of these 12 channels' frames take 12 MB.
    folder.write(
        "a.raw",
        guppi_block(Voltages(24).scale(1.5, 14).packed(Format::cs8),
                    {{"OBSNCHAN", "12"}, {"NPOL", "4"}, {"TBIN", "1e-6"}, {"OBSFREQ", "1400"}, {"OBSBW", "12"}}));
    const std::string job =
        GENERATE("a.fil --dm-max 1000", "a.raw --dm-max 20 --min-width 0.2ms", "a.raw --dm-max 2 --min-width 2us");
    const std::string command = "search " + job + " --search pulse --false-alarms 30 --pictures 0 -o ";
    succeed(folder, command + "host --device cpu");
    succeed(folder, command + "device --device opencl --verify",
            "LD_PRELOAD=" OZMA_IMITATED_GPU " OZMA_IMITATE=small,largest_buffer=3500000");
    CHECK(!read_csv(folder / "host/candidates.csv").empty());
    succeed(folder, "compare host device");
}

TEST_CASE("a device that skips any of the pulse search's kernels is caught") {
    const Scratch folder;
    folder.write("a.cf32", with_pulses(Voltages(1), {{55, 9000, 4, 200}}).packed());
    const std::string kernel =
        GENERATE("move_bins", "slide_rows", "add_terms", "score_series", "apply_filter", "bin_powers",
                 "search_fine_trials", "unpack_frames", "patch_frames", "sum_spectra", "cell_powers", "add_subbands");
    // Only wide pulses at several DMs take subbands.
    const std::string range = kernel == "cell_powers" || kernel == "add_subbands"
                                  ? "--dm-min 10 --dm-max 110 --min-width 102.4us"
                                  : "--dm-min 54 --dm-max 56";
    const Outcome outcome = run_ozma(folder, "search a.cf32 --search pulse " + range + " --device opencl -o out" + band,
                                     "LD_PRELOAD=" OZMA_FAULTY_DRIVER " OZMA_SKIPPED_KERNEL=" + kernel);
    INFO(kernel);
    CHECK_CONTAINS(outcome.err, "disagrees with FFTW");
    CHECK(outcome.status == 0);
    CHECK(read_csv(folder / "out/candidates.csv").size() == 1);
}

} // namespace
} // namespace ozma::test
