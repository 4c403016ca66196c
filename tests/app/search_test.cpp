#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/signals.hpp"

#include <H5Cpp.h>

namespace ozma::test {
namespace {

namespace fs = std::filesystem;

const std::string search_line = "search in.cs8 --sample-rate 32.768kHz --center-frequency 1MHz -o out ";

void write_input(const Scratch& scratch, std::size_t spectra = 16) {
    scratch.write("in.cs8", Voltages(spectra).tone(1000, 50).tone(-2000, 100, 5, 6).packed(Format::cs8));
}

void check_signals_found(const fs::path& folder) {
    const std::vector<Row> rows = read_csv(folder / "candidates.csv");
    REQUIRE(rows.size() == 2);
    CHECK(rows[0].at("kind") == "line");
    CHECK(rows[0].at("frequency_hz") == "1001000");
    CHECK(rows[0].at("dm").empty());
    CHECK(rows[1].at("kind") == "spike");
    CHECK(rows[1].at("frequency_hz") == "998000");
    CHECK(rows[1].at("time_s") == "5.5");
}

std::vector<double> numbers(const H5::DataSet& dataset) {
    std::vector<double> values(static_cast<std::size_t>(dataset.getSpace().getSimpleExtentNpoints()));
    dataset.read(values.data(), H5::PredType::NATIVE_DOUBLE);
    return values;
}

double attribute(const H5::H5Object& object, const std::string& name) {
    double value = 0;
    object.openAttribute(name).read(H5::PredType::NATIVE_DOUBLE, &value);
    return value;
}

std::string text(const H5::H5Object& object, const std::string& name) {
    std::string value;
    const H5::Attribute attribute = object.openAttribute(name);
    attribute.read(attribute.getStrType(), value);
    return value;
}

TEST_CASE("a search writes its four files and a summary") {
    const Scratch scratch;
    write_input(scratch);
    const Outcome outcome = run_ozma(scratch, search_line + "--start-time 2024-01-02T03:04:05Z");
    REQUIRE(outcome.status == 0);
    CHECK_CONTAINS(outcome.out, "2 candidates in out/candidates.csv");
    CHECK(std::distance(fs::directory_iterator(scratch / "out"), {}) == 4);
    CHECK(read_file(scratch / "out/candidates.csv")
              .starts_with(
                  "kind,channel,time_s,frequency_hz,drift_hz_per_s,dm,width_s,period_s,power,sigma,flags,bin,"
                  "snr,kurtosis,utc,mjd,bandwidth_hz,dm_error,period_error_s,accel_m_s2,accel_error_m_s2,jerk_m_s3,"
                  "barycentric_period_s,barycentric_mjd\n"));
    check_signals_found(scratch / "out");

    const H5::H5File file((scratch / "out/results.h5").string(), H5F_ACC_RDONLY);
    CHECK(attribute(file.openGroup("/"), "format_version") == 1);
    CHECK(numbers(file.openDataSet("candidates/frequency_hz")) == std::vector<double>{1001000, 998000});
    CHECK(std::isnan(numbers(file.openDataSet("candidates/dm")).at(0)));
    CHECK(text(file.openGroup("recording"), "start_time") == "2024-01-02T03:04:05.000000000Z");
    CHECK(text(file.openGroup("provenance"), "job") == read_file(scratch / "out/job.yaml"));
    CHECK(numbers(file.openDataSet("waterfall")).size() == std::size_t{16} * 1024);

    const H5::DataSet spectrum = file.openDataSet("mean_spectrum");
    const std::vector<double> mean = numbers(spectrum);
    const auto peak_bin = static_cast<double>(std::ranges::max_element(mean) - mean.begin());
    CHECK(numbers(file.openDataSet("first_frequency_hz")).at(0) + peak_bin * attribute(spectrum, "bin_step_hz") ==
          1001000);
}

TEST_CASE("the written job repeats the search from any folder") {
    const Scratch scratch;
    const Scratch elsewhere;
    write_input(scratch);
    REQUIRE(run_ozma(scratch, search_line + "--window hamming --false-alarms 20").status == 0);
    const Outcome again = run_ozma(elsewhere, "run " + (scratch / "out/job.yaml").string() + " -o again --quiet");
    REQUIRE(again.status == 0);
    CHECK(again.out.empty());
    CHECK(read_file(elsewhere / "again/candidates.csv") == read_file(scratch / "out/candidates.csv"));
}

TEST_CASE("an earlier result is replaced only with overwrite, and resume leaves it alone") {
    const Scratch scratch;
    write_input(scratch);
    REQUIRE(run_ozma(scratch, search_line + "--resume").status == 0);
    const std::string first = read_file(scratch / "out/results.h5");

    const Outcome refused = run_ozma(scratch, search_line);
    CHECK(refused.status == 2);
    CHECK_CONTAINS(refused.err, "--overwrite");
    CHECK(run_ozma(scratch, search_line + "--resume --threads 1").status == 0);
    CHECK_CONTAINS(run_ozma(scratch, search_line + "--resume --fft-size 1024").err, "another fft_size");
    const Outcome no_room = run_ozma(scratch, search_line + "--overwrite --device cpu", "ulimit -f 16;");
    CHECK(no_room.status == 1);
    CHECK_CONTAINS(no_room.err, "cannot be written");
    CHECK((read_file(scratch / "out/results.h5") == first));
    CHECK(std::distance(fs::directory_iterator(scratch / "out"), {}) == 4);

    CHECK(run_ozma(scratch, search_line + "--overwrite --max-candidates 1").status == 0);
    CHECK(read_csv(scratch / "out/candidates.csv").size() == 1);
}

TEST_CASE("a user's own job.yaml is never replaced") {
    const Scratch scratch;
    write_input(scratch);
    const std::string job = "input: in.cs8\nsample_rate: 1M\noutput: .\n";
    scratch.write("job.yaml", job);
    CHECK_CONTAINS(run_ozma(scratch, "run job.yaml --overwrite").err, "rename it");
    CHECK(read_file(scratch / "job.yaml") == job);

    REQUIRE(run_ozma(scratch, "run job.yaml -o out").status == 0);
    fs::remove(scratch / "out/results.h5");
    fs::remove(scratch / "out/candidates.csv");
    CHECK(run_ozma(scratch, "run out/job.yaml").status == 0);
}

TEST_CASE("a short recording gets the largest FFT that fits, with a notice") {
    const Scratch scratch;
    scratch.write("in.cs8", random_bytes(6000));
    const Outcome outcome = run_ozma(scratch, search_line);
    CHECK(outcome.status == 0);
    CHECK_CONTAINS(outcome.err, "the FFT size is 2048");
    CHECK_CONTAINS(read_file(scratch / "out/job.yaml"), "fft_size: 2048");
}

TEST_CASE("bad arguments give status 2 and one line with the cause") {
    const Scratch scratch;
    write_input(scratch);
    const std::vector<std::pair<std::string, std::string>> cases{
        {"", "name a command"},
        {"search", "input is required"},
        {"search in.cs8 --sample-rate 1M", "-o DIR"},
        {"search in.cs8 -o out", "in.cs8: does not say its sample rate; give --sample-rate"},
        {"search 'no\nfile.cs8' -o out", "no?file.cs8: cannot be read"},
        {"search in.cs8 --sample-rate 1M -o in.cs8/out", "cannot be used as the result folder"},
        {search_line + "--bogus", "--bogus"},
        {search_line + "--fft-size 1M", "in.cs8: has 524288 samples, too few"},
        {search_line + "--device opencl:99", "ozma devices"},
        {search_line + "--memory 1MB", "raise --memory"},
        {search_line + "--threads 0", "--threads: '0'"},
        {"run in.cs8", "in.cs8"}};
    for (const auto& [arguments, cause] : cases) {
        const Outcome outcome = run_ozma(scratch, arguments);
        CHECK(outcome.status == 2);
        CHECK_CONTAINS(outcome.err, cause);
        CHECK(std::ranges::count(outcome.err, '\n') == 1);
        CHECK_FALSE(exists(scratch / "out"));
    }
}

TEST_CASE("a wrong kernel result is status 3 under verify, and otherwise a warning and a redo on FFTW") {
    const Scratch scratch;
    write_input(scratch);
    const std::string on_opencl = search_line + "--device opencl --portable ";
    // The known-answer test takes up to six launches, so 6 lets the device pass it and fail later.
    const std::string faulty =
        std::string("LD_PRELOAD='" OZMA_FAULTY_DRIVER "' OZMA_GOOD_LAUNCHES=") + GENERATE("0", "6");

    const Outcome verified = run_ozma(scratch, on_opencl + "--verify", faulty);
    CHECK(verified.status == 3);
    CHECK_CONTAINS(verified.err, "disagrees with FFTW");
    CHECK((verified.err.find("known-answer") != std::string::npos) == faulty.ends_with("=0"));
    CHECK_FALSE(exists(scratch / "out/candidates.csv"));

    const Outcome redone = run_ozma(scratch, on_opencl, faulty);
    CHECK(redone.status == 0);
    CHECK_CONTAINS(redone.err, "starts again on FFTW");
    check_signals_found(scratch / "out");

    const Outcome sound = run_ozma(scratch, on_opencl + "--verify --overwrite");
    CHECK(sound.status == 0);
    CHECK(sound.err.find("warning") == std::string::npos);
    check_signals_found(scratch / "out");
}

TEST_CASE("with no OpenCL driver, the search runs on FFTW") {
    const Scratch scratch;
    write_input(scratch);
    const std::string no_driver = "env -u OCL_ICD_FILENAMES OCL_ICD_VENDORS=" + scratch.path().string();
    CHECK_CONTAINS(run_ozma(scratch, search_line, no_driver).out, "on FFTW");
    CHECK_CONTAINS(run_ozma(scratch, search_line + "--overwrite --device opencl", no_driver).err, "no OpenCL device");
}

TEST_CASE("memory does not grow with the recording, and stays within the limit", "[slow]") {
    const Scratch scratch;
    REQUIRE(run_ozma(scratch, "simulate -o part.cf32 --samples 8M").status == 0); // four tiles
    const auto peak_bytes = [&](int parts, const std::string& options) {
        std::string line = "search --sample-rate 1M -o out --overwrite --device cpu " + options;
        for (int i = 0; i < parts; ++i)
            line += " part.cf32";
        const Outcome outcome = run_ozma(scratch, line);
        REQUIRE(outcome.status == 0);
        return outcome.peak_bytes;
    };
    CHECK(peak_bytes(20, "--threads 2") < peak_bytes(2, "--threads 2") + 10'000'000);
    CHECK(peak_bytes(20, "--threads 64") < 1'000'000'000);
    CHECK(peak_bytes(20, "--threads 64 --memory 200MB") < 200'000'000);
}

} // namespace
} // namespace ozma::test
