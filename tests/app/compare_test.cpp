#include "pipeline/core/names.hpp"
#include "pipeline/run/agreement.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/jobs.hpp"
#include "tests/support/program.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/work_unit.hpp"

#include <H5Cpp.h>
#include <fmt/core.h>

namespace ozma::test {
namespace {

namespace fs = std::filesystem;

int compare(const Scratch& folder, const std::string& a, const std::string& b) {
    const int status = run_ozma(folder, fmt::format("compare {} {}", a, b)).status;
    CHECK(run_ozma(folder, fmt::format("compare {} {}", b, a)).status == status);
    return status;
}

void scale_first(const fs::path& results, const std::string& dataset, double factor) {
    const H5::DataSet data = H5::H5File(results.string(), H5F_ACC_RDWR).openDataSet(dataset);
    std::vector<double> values(static_cast<std::size_t>(data.getSpace().getSimpleExtentNpoints()));
    data.read(values.data(), H5::PredType::NATIVE_DOUBLE);
    values.at(0) *= factor;
    data.write(values.data(), H5::PredType::NATIVE_DOUBLE);
}

void copy_result(const Scratch& folder, const std::string& from) {
    fs::remove_all(folder / "copy");
    fs::copy(folder / from, folder / "copy");
}

TEST_CASE("honest results agree, and those with a changed, dropped or invented candidate do not", "[slow]") {
    const Scratch folder;
    test_job("everything").write(folder);
    REQUIRE(run_ozma(folder, "split job.yaml --units 1 -o units").status == 0);
    const std::string command = GENERATE("run job.yaml", "worker units/unit-0000.yaml");
    REQUIRE(run_ozma(folder, command + " -o cpu").status == 0);
    REQUIRE(run_ozma(folder, command + " -o opencl --device opencl").status == 0);
    CHECK(compare(folder, "cpu", "opencl") == 0);
    CHECK(compare(folder, "cpu/results.h5", "opencl") == 0);

    for (const char* const dataset :
         {"candidates/power", "candidates/sigma", "candidates/frequency_hz", "candidates/width_s", "first_frequency_hz",
          "mean_spectrum", "waterfall", "pulse/digest"}) {
        INFO(dataset);
        copy_result(folder, "opencl");
        scale_first(folder / "copy/results.h5", dataset, dataset[0] == 'p' ? -3 : 1.005);
        CHECK(compare(folder, "cpu", "copy/results.h5") == 3);
    }
    const std::string csv = read_file(folder / "opencl/candidates.csv");
    const std::string best = std::string(split(csv, '\n').at(1)) + "\n";
    for (const std::string& changed : {replaced(csv, best, ""), csv + best, csv + "line,0,0,1419e6,,,,,3,40,,77,,\n"}) {
        copy_result(folder, "opencl");
        folder.write("copy/candidates.csv", changed);
        CHECK(compare(folder, "cpu", "copy") == 3);
    }
    folder.write("copy/results.h5", read_file(folder / "opencl/results.h5").substr(0, 5000));
    CHECK(compare(folder, "cpu", "copy") == 2);
}

TEST_CASE("a candidate right at the threshold may be in only one result, and a strong one may not") {
    const Scratch folder;
    test_job("peaks").write(folder);
    const auto found_with = [&](double false_alarms, const std::string& name) {
        REQUIRE(run_ozma(folder, fmt::format("run job.yaml --overwrite --false-alarms {} -o {}", false_alarms, name))
                    .status == 0);
        return read_csv(folder / name / "candidates.csv").size();
    };
    // Closes in on the setting at which one more crosses, and then gives both results the same job.
    double low = 1;
    double high = 30;
    const std::size_t fewer = found_with(low, "low");
    for (int round = 0; round < 14; ++round) {
        const double middle = std::sqrt(low * high);
        (found_with(middle, "trial") > fewer ? high : low) = middle;
    }
    REQUIRE(found_with(high, "high") == fewer + 1);
    const auto take_job = [&](const std::string& name) {
        const H5::StrType text(H5::PredType::C_S1, H5T_VARIABLE);
        const H5::Group group =
            H5::H5File((folder / name / "results.h5").string(), H5F_ACC_RDWR).openGroup("provenance");
        group.removeAttr("job");
        group.createAttribute("job", text, H5::DataSpace()).write(text, read_file(folder / "low/job.yaml"));
    };
    found_with(low, "low");
    CHECK_CONTAINS(run_ozma(folder, "compare low high").out, "different settings");
    take_job("high");
    CHECK(compare(folder, "low", "high") == 0);
    CHECK_CONTAINS(run_ozma(folder, "compare low high").out, "1 close call");

    found_with(1e-30, "strict");
    take_job("strict");
    CHECK(compare(folder, "low", "strict") == 3);
    found_with(300, "lax");
    take_job("lax");
    CHECK(compare(folder, "low", "lax") == 3);
}

TEST_CASE("two empty results agree only if they computed the same", "[slow]") {
    const Scratch folder;
    const std::string options = GENERATE("--search peaks", "--search drift --resolution 600 --max-drift 3e5",
                                         "--search pulse --dm-min 28 --dm-max 32");
    const auto search = [&](unsigned seed, const std::string& more) {
        folder.write("a.cs8", Voltages(16, 32768, seed).packed(Format::cs8));
        const Outcome outcome =
            run_ozma(folder, "search a.cs8 --sample-rate 2.5MHz --center-frequency 1420MHz " + options + more);
        CHECK_CONTAINS(outcome.out, "0 candidates");
    };
    search(1, " --device cpu -o cpu");
    search(1, " --device opencl -o opencl");
    search(2, " --device cpu -o other");
    CHECK(compare(folder, "cpu", "opencl") == 0);
    const Outcome outcome = run_ozma(folder, "compare cpu other");
    CHECK(outcome.status == 3);
    CHECK_CONTAINS(outcome.out, "mean spectra differ");
    if (options != "--search peaks")
        CHECK_CONTAINS(outcome.out, "digests");
}

TEST_CASE("a strong pulse may not move to another DM, and a digest may not be left out") {
    const Scratch folder;
    test_job("stored pulses").write(folder);
    REQUIRE(run_ozma(folder, "run job.yaml -o honest").status == 0);
    for (const char* const dataset : {"candidates/dm", "candidates/snr"}) {
        copy_result(folder, "honest");
        scale_first(folder / "copy/results.h5", dataset, 1.02);
        CHECK(compare(folder, "honest", "copy/results.h5") == 3);
    }
    copy_result(folder, "honest");
    H5::H5File((folder / "copy/results.h5").string(), H5F_ACC_RDWR).unlink("pulse/digest");
    CHECK(compare(folder, "honest", "copy") == 3);
}

TEST_CASE("honest results agree on a burst so bright that rounding shows in its noise") {
    const Scratch folder;
    folder.write("a.cf32", Voltages(2048, 64, GENERATE(1U, 2U, 3U)).tone(-9.1, 1e7, 700, 724).packed());
    for (const char* const device : {"cpu", "opencl"})
        REQUIRE(
            run_ozma(folder, fmt::format("search a.cf32 --sample-rate 64 --fft-size 64 --device {0} -o {0}", device))
                .status == 0);
    CHECK(compare(folder, "cpu", "opencl") == 0);
}

TEST_CASE("results of different units disagree") {
    const Scratch folder;
    test_job("peaks").write(folder);
    REQUIRE(run_ozma(folder, "split job.yaml --units 2 -o units").status == 0);
    REQUIRE(run_ozma(folder, "worker units/unit-0000.yaml -o a").status == 0);
    REQUIRE(run_ozma(folder, "worker units/unit-0001.yaml -o b").status == 0);
    CHECK(compare(folder, "a", "b") == 3);
    CHECK_CONTAINS(run_ozma(folder, "compare a b").out, "A is the result of unit-0000 of 2");
}

TEST_CASE("one of SETI@home's signals that is right at its threshold needs no match") {
    const Scratch folder;
    const auto sah_with = [&](double threshold) {
        folder.write("unit", WorkUnit().set("spike_thresh", fmt::format("{:.9f}", threshold)).text());
        REQUIRE(run_ozma(folder, "multibeam unit --device cpu --overwrite -o out").status == 0);
        return read_file(folder / "out/result.sah");
    };
    sah_with(13);
    const double best = number(read_csv(folder / "out/candidates.csv").at(0), "power");
    for (const auto& [share, status] : {std::pair{1 - 2e-6, 0}, {1 - 1e-3, 3}}) {
        const std::string with = sah_with(best * share);
        const std::size_t first = with.find("<spike>");
        REQUIRE(first != std::string::npos);
        folder.write("with.sah", with);
        folder.write("without.sah", with.substr(0, first) + with.substr(with.find("<best_spike>")));
        CHECK(compare(folder, "with.sah", "without.sah") == status);
    }
}

TEST_CASE("among many matches, a pulse is a close call only within a sweep that its S/N allows") {
    const Dynamic noise(500, 16);
    Comparable honest(search_pulses(noise, {.dm_max = 100}));
    for (int i = 0; i < 300; ++i)
        honest.candidates.push_back({.kind = Kind::pulse,
                                     .time_s = 1.0 * i,
                                     .dm = 8.7,
                                     .width_s = 1e-3,
                                     .power = 2,
                                     .sigma = i == 0 ? 119 : 8 + i / 1000.0});
    const auto agrees_at = [&](std::size_t index, double dm, double sweep_s) {
        honest.sweep_s = sweep_s;
        Comparable changed = honest;
        changed.candidates[index].dm = dm;
        return agreement_of(honest, changed, {"A", "B"}).differences.empty();
    };
    for (const double sweep_s : {0.0, 1e-6, 1e-3}) {
        CHECK_FALSE(agrees_at(0, 1.0, sweep_s));
        CHECK(agrees_at(0, 8.6, sweep_s));
        CHECK(agrees_at(1, 8.0, sweep_s));
    }
    CHECK_FALSE(agrees_at(1, 1.0, 1e-3));
    CHECK(agrees_at(1, 1.0, 1e-6));
}

} // namespace
} // namespace ozma::test
