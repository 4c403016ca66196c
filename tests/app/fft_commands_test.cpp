// ozma bench, tune and kernels.
#include "fft/transform.hpp"
#include "pipeline/diagnostics/reference.hpp"
#include "pipeline/output/kernel_export.hpp"
#include "pipeline/stages/spectra/test_input.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"
#include "tests/support/program.hpp"

#include <nlohmann/json.hpp>

namespace ozma::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::string_view faulty = "LD_PRELOAD='" OZMA_FAULTY_DRIVER "' ";

TEST_CASE("bench reports each kind of work") {
    const Outcome outcome = run_ozma(Scratch(), "bench --device opencl --fft-size 64 --batch 12");
    CHECK(outcome.status == 0);
    for (const char* part : {"64 points", "batches of 12", "FFTW on one core", "float to spectra", "+-1 bits to peaks",
                             "GFLOPS", "GB/s", "of a copy", "with transfers"})
        CHECK_CONTAINS(outcome.out, part);
}

TEST_CASE("bench's JSON has rates that follow from its times") {
    const json report =
        json::parse(run_ozma(Scratch(), "bench --device opencl --fft-size 4 --rows 4 --batch 12 --json").out);
    CHECK(report["batch"] == 12);
    std::map<std::string, json> rows;
    for (const json& row : report["results"])
        rows[row["work"]] = row;
    const json& floats = rows.at("float to spectra");
    const double seconds = floats["seconds_per_fft"];
    CHECK(floats["gflops"] == Approx(5 * 16 * 4 / seconds / 1e9));
    CHECK(floats["gigabytes_per_s"] == Approx(2 * 16 * 8 / seconds / 1e9));
    CHECK(floats["share_of_copy"] ==
          Approx(rows.at("copy (the memory's limit)")["seconds_per_fft"].get<double>() / seconds));
    for (const char* work :
         {"float to spectra", "+-1 bits to spectra", "float, with transfers", "+-1 bits, with transfers"})
        CHECK(rows.at(work)["error"].get<double>() <= 5e-7);
    CHECK(json::parse(run_ozma(Scratch(), "bench --device cpu --fft-size 64 --json").out)["results"].size() == 1);
}

TEST_CASE("bench fails if the device's results are wrong") {
    const Outcome outcome = run_ozma(Scratch(), "bench --device opencl --fft-size 64 --batch 12 --json",
                                     std::string(faulty) + "OZMA_GOOD_LAUNCHES=0");
    CHECK(outcome.status == 3);
    CHECK_CONTAINS(outcome.err, "disagrees with FFTW in: float to spectra");
    const json rows = json::parse(outcome.out)["results"];
    CHECK(std::ranges::count_if(rows, [](const json& row) { return row["correct"] == false; }) == 6);
    CHECK(rows[2]["batch"] == 12);
    CHECK(rows[4]["batch"] > 12);
}

TEST_CASE("the FFT commands refuse what they cannot do") {
    const Scratch scratch;
    scratch.write("file", "x");
    for (const auto& [line, cause] :
         std::map<std::string, std::string>{{"bench --rows 3", "power of two"},
                                            {"bench --device opencl --batch 1000M", "holds at most"},
                                            {"tune --device cpu", "OpenCL device"},
                                            {"kernels --fft-size 1000 -o k", "power of two"},
                                            {"kernels --format wav -o k", "cf32"},
                                            {"kernels -o file", "folder"},
                                            {"kernels", "-o DIR"}}) {
        const Outcome outcome = run_ozma(scratch, line);
        CHECK(outcome.status == 2);
        CHECK_CONTAINS(outcome.err, cause);
    }
    CHECK_FALSE(exists(scratch / "k"));
    CHECK_CONTAINS(run_ozma(scratch, "tune", "OZMA_CACHE_DIR=file/cache").err, "OZMA_CACHE_DIR");
}

// The launch that a plan for 256 points makes on the device.
json planned(const Scratch& scratch, const std::string& prefix) {
    const Outcome outcome =
        run_ozma(scratch, "kernels --device opencl --fft-size 256 --batch 12 -o k --overwrite", prefix);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return json::parse(read_file(scratch / "k/launch.json"));
}

TEST_CASE("a plan that the driver cannot build or launch gives way to the next") {
    const Scratch scratch;
    const std::string prefix = "OZMA_CACHE_DIR= " + std::string(faulty);
    CHECK(planned(scratch, prefix)["launches"][0]["local_work_size"] == 256);
    CHECK(planned(scratch, prefix + "OZMA_LARGEST_GROUP=100")["launches"][0]["local_work_size"] == 64);
    CHECK(planned(scratch, prefix + "OZMA_BAD_SOURCE='GROUP_BLOCKS 16'")["launches"][0]["local_work_size"] == 128);
    const Outcome none =
        run_ozma(scratch, "kernels --device opencl --fft-size 4 -o none", prefix + "OZMA_BAD_SOURCE=transform");
    CHECK(none.status == 1);
    CHECK_CONTAINS(none.err, "clBuildProgram");
}

TEST_CASE("tune rejects plans with wrong results, and later plans take its winner", "[slow]") {
    const Scratch scratch;
    const std::string cache = "OZMA_CACHE_DIR=cache ";
    const std::string tune = "tune --fft-size 2 --rows 256 --batch 12 --portable";
    const auto layout = [&] {
        run_ozma(scratch, "kernels --device opencl --fft-size 2 --rows 256 --batch 12 --portable -o k --overwrite",
                 cache);
        return json::parse(read_file(scratch / "k/launch.json"))["layout"].get<std::string>();
    };
    const std::string usual = layout();
    REQUIRE(usual.starts_with("2 (256 items"));

    const Outcome broken = run_ozma(scratch, tune, cache + std::string(faulty) + "OZMA_GOOD_LAUNCHES=0");
    CHECK(broken.status == 3);
    CHECK(layout() == usual);

    const Outcome tuned = run_ozma(scratch, tune, cache + std::string(faulty) + "OZMA_SKIPPED_GROUP=256");
    CHECK(tuned.status == 0);
    CHECK_CONTAINS(tuned.out, usual + ": it disagrees with FFTW");
    CHECK(layout().starts_with("2 (128 items"));
    CHECK_CONTAINS(tuned.out, "Remembered: " + layout());
}

TEST_CASE("tune goes on to smaller plans if none of the usual ones works", "[slow]") {
    const Scratch scratch;
    const std::string cache = "OZMA_CACHE_DIR=cache ";
    const std::string shape = "--fft-size 2 --rows 256 --batch 12 --portable";
    const Outcome tuned = run_ozma(scratch, "tune " + shape, cache + std::string(faulty) + "OZMA_LARGEST_GROUP=16");
    CHECK(tuned.status == 0);
    run_ozma(scratch, "kernels --device opencl -o k " + shape, cache);
    const json description = json::parse(read_file(scratch / "k/launch.json"));
    CHECK(description["launches"][0]["local_work_size"] <= 16);
    CHECK_CONTAINS(tuned.out, "Remembered: " + description["layout"].get<std::string>());
}

TEST_CASE("tune covers the search's kernels", "[slow]") {
    const Outcome outcome = run_ozma(Scratch(), "tune --fft-size 16 --batch 12", "OZMA_CACHE_DIR=cache");
    CHECK(outcome.status == 0);
    CHECK_CONTAINS(outcome.out.substr(outcome.out.find("8 bits to peaks")), "Remembered: 16 (");
    CHECK(outcome.out.find("rejected") == std::string::npos);
}

// Follows launch.json with nothing but OpenCL, and returns the output's bytes.
std::string run_export(const fs::path& folder, std::span<const std::byte> samples, std::size_t frames, bool inverse) {
    const json description = json::parse(read_file(folder / "launch.json"));
    REQUIRE(description["format_version"] == 1);
    const auto times_frames = [&](const json& each) {
        return static_cast<std::size_t>(std::ceil(each.get<double>() * static_cast<double>(frames)));
    };
    const cl::Context context(fft::find_devices().at(0));
    const cl::CommandQueue queue(context);

    std::map<std::string, cl::Buffer> buffers;
    for (const auto& [name, buffer] : description["buffers"].items()) {
        std::string bytes = buffer.contains("file") ? read_file(folder / buffer["file"].get<std::string>())
                                                    : std::string(times_frames(buffer["bytes_per_frame"]),
                                                                  buffer.value("zeroed", false) ? '\0' : '\xFF');
        buffers[name] = cl::Buffer(context, CL_MEM_COPY_HOST_PTR, bytes.size(), bytes.data());
    }
    queue.enqueueWriteBuffer(buffers.at("input"), CL_TRUE, 0, samples.size(), samples.data());

    for (const json& launch : description["launches"]) {
        const cl::Program program(context, read_file(folder / launch["source"].get<std::string>()));
        program.build(launch["build_options"].get<std::string>().c_str());
        cl::Kernel kernel(program, launch["kernel"].get<std::string>().c_str());
        cl_uint index = 0;
        for (const json& argument : launch["arguments"])
            if (argument["type"] == "buffer")
                kernel.setArg(index++, argument["buffer"].is_null() ? cl::Buffer() : buffers.at(argument["buffer"]));
            else if (argument["type"] == "uint")
                kernel.setArg(index++, argument["value"] == "frames" ? static_cast<cl_uint>(frames)
                                                                     : argument["value"].get<cl_uint>());
            else
                kernel.setArg(index++, argument[inverse ? "inverse_value" : "value"].get<float>());
        const std::size_t local = launch["local_work_size"];
        queue.enqueueNDRangeKernel(kernel, cl::NullRange, local * times_frames(launch["groups_per_frame"]), local);
    }
    std::string output(buffers.at("output").getInfo<CL_MEM_SIZE>(), '\0');
    queue.enqueueReadBuffer(buffers.at("output"), CL_TRUE, 0, output.size(), output.data());
    return output;
}

void check_export(const fs::path& folder, const fft::Transform& transform) {
    constexpr std::size_t frames = 3;
    const std::vector<std::byte> samples = random_frames(transform, frames);
    for (const fft::Direction direction : {fft::Direction::forward, fft::Direction::inverse}) {
        const std::string output = run_export(folder, samples, frames, direction == fft::Direction::inverse);
        const ReadSpectra read = [&](std::size_t frame, std::span<std::complex<float>> bins) {
            std::ranges::copy(std::as_bytes(std::span(output)).subspan(frame * bins.size_bytes(), bins.size_bytes()),
                              std::as_writable_bytes(bins).begin());
        };
        CHECK(spectra_error({transform, frames, samples}, read, Coverage::all, direction) <= 3e-7);
    }
}

TEST_CASE("exported kernels run from their description alone", "[slow]") {
    using Case = std::pair<std::string, fft::Transform>;
    const auto [options, transform] = GENERATE(
        Case("--fft-size 32K", {32768}), Case("--fft-size 64K", {65536}),
        Case("--fft-size 2 --format cs1", {2, fft::cs1}), Case("--fft-size 2 --rows 4096", {.size = 2, .rows = 4096}),
        Case("--format cs1 --device opencl", {32768, fft::cs1}), Case("--device opencl --batch 1", {32768}));
    CAPTURE(options);
    const Scratch scratch;
    const bool needs_device = options.find("--device") != std::string::npos;
    REQUIRE(
        run_ozma(scratch, "kernels -o k " + options, needs_device ? "" : "env -u OCL_ICD_FILENAMES OCL_ICD_VENDORS=.")
            .status == 0);
    check_export(scratch / "k", transform);

    const std::string before = read_file(scratch / "k/launch.json");
    CHECK_CONTAINS(run_ozma(scratch, "kernels --fft-size 8 -o k").err, "--overwrite");
    CHECK(read_file(scratch / "k/launch.json") == before);
    CHECK(run_ozma(scratch, "kernels --fft-size 8 -o k --overwrite").status == 0);
    CHECK_FALSE(exists(scratch / "k/launch-2.cl"));
}

TEST_CASE("exported joined passes run from their description alone") {
    const Scratch scratch;
    const fft::Layout layout = fft::choose_layout({65536}, {65536, 256, true});
    REQUIRE(layout.join == fft::Join::ordered);
    write_kernels({{65536}, "cf32", layout}, scratch.path(), false);
    check_export(scratch.path(), {65536});
}

} // namespace
} // namespace ozma::test
