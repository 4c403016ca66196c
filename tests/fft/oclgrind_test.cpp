// One small run of every loader, sink and kind of exchange. CTest runs these under Oclgrind, which is slow.
#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/run/search.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"
#include "tests/support/files.hpp"
#include "tests/support/pulses.hpp"
#include "tests/support/tracks.hpp"
#include "tests/support/work_unit.hpp"

namespace ozma::test {
namespace {

TEST_CASE("every loader, with idle work-items", "[.][oclgrind]") {
    const auto device = test_device();
    REQUIRE(device->name().starts_with("Oclgrind"));
    for (const Loader& loader : all_loaders(64)) {
        CHECK(measure_transform(*device, loader.transform, 3).error <= 5e-7);
        CHECK(measure_power(device, loader.transform, 7).error <= 1e-6);
    }
    CHECK(measure_power(device, {2, fft::cs1}, 5).error <= 1e-6);
    for (const Loader& loader : all_arrangements(64))
        CHECK(measure_transform(*device, loader.transform, 3).error <= 5e-7);
    CHECK(measure_transform(*device, {2}, 3).error <= 5e-7);
    CHECK(measure_chirps(*device, {.size = 64, .output = {.cosine_order = true}}).error <= chirp_bound);
}

TEST_CASE("the 32K kernels", "[.][oclgrind]") {
    const auto device = test_device();
    const Accuracy parked = measure_transform(*device, {32768, fft::cs8}, 1);
    CHECK(parked.layout == "2 x 16384");
    CHECK(parked.error <= 3e-7);
    CHECK(measure_transform(*device, {32768, fft::cs1}, 1).error <= 3e-7);
    CHECK(measure_power(device, {32768, fft::cs1}, 3).error <= 6e-7);
    CHECK(measure_power(test_device({.limits = {{32768, 256}}}), {32768, fft::cs8}, 2).error <= 6e-7);
    const Accuracy in_runs = measure_transform(*test_device({.limits = {{32768, 256}}}), {32768, fft::cs8}, 1);
    CHECK(in_runs.layout == "4 x 8192 in runs");
    CHECK(in_runs.error <= 3e-7);
}

TEST_CASE("splits and several passes on small devices", "[.][oclgrind]") {
    for (const fft::Limits limits : {fft::Limits{8192, 64}, fft::Limits{4096, 16}, fft::Limits{1024, 1}}) {
        const auto device = test_device({.limits = limits});
        CHECK(measure_transform(*device, {4096}, 1).error <= 5e-7);
        CHECK(measure_power(device, {4096, fft::cs1}, 4).error <= 1e-6);
    }
}

TEST_CASE("real samples in each kind of layout", "[.][oclgrind]") {
    CHECK(measure_transform(*test_device(), {65536, fft::rf32}, 1).error <= 5e-7);
    for (const fft::Limits limits : {fft::Limits{8192, 64}, fft::Limits{4096, 16}, fft::Limits{16, 2}}) {
        const auto device = test_device({.limits = limits});
        CHECK(measure_transform(*device, {8192, fft::rf32}, 2).error <= 5e-7);
        CHECK(measure_power(device, {8192, fft::rf32}, 4).error <= 1e-6);
    }
}

TEST_CASE("the MultiBeam kernels", "[.][oclgrind]") {
    // A drift scan has Gaussians and short segments. A tracking one's is long enough to be halved in local memory.
    const auto [angle, samples] = GENERATE(table<std::string, std::string>({{"0.45", "2048"}, {"0.01", "4096"}}));
    WorkUnit unit;
    unit.set("nsamples", samples).set("sample_rate", "16").set("bsmooth_chunk_size", "2048").set("chirp_limit", "0");
    unit.set("analysis_fft_lengths", "8")
        .set("autocorr_fftlen", angle == "0.45" ? "8" : "0")
        .set("triplet_thresh", "3")
        .set("pulse_thresh", "3");
    unit.set("max_signals", "1000").set("true_angle_range", angle);
    const SearchResult result =
        search(*Scratch().open("unit", unit.text()),
               {.searches = {"multibeam"}, .execution = {.device = {DeviceChoice::Kind::opencl}, .verify = true}});
    CHECK(result.device.starts_with("Oclgrind"));
    CHECK_FALSE(result.candidates.empty());
}

TEST_CASE("the drift kernels", "[.][oclgrind]") {
    const MemoryRecording recording(Voltages(12, 64).tone(-10.3, 30, 0, 12, 0.4), Format::cs8);
    const SearchResult result =
        search_drift(recording, 0.5, {.execution = {.device = {DeviceChoice::Kind::opencl}, .verify = true}});
    CHECK(result.device.starts_with("Oclgrind"));
    CHECK(mismatches(result, {{-10.3, 0.4}}) == none_wrong);
}

TEST_CASE("the drift kernels for stored spectra", "[.][oclgrind]") {
    const Spectra spectra = Spectra(4, 200, 100).line(50, 3, 5).shaped([](double bin) {
        return bin < 120 ? 1 : bin < 190 ? 3 : std::nan("");
    });
    const SearchResult result = search_drift(*Scratch().open("a.fil", spectra.fil()), 3.5,
                                             {.execution = {.device = {DeviceChoice::Kind::opencl}, .verify = true}});
    CHECK(result.device.starts_with("Oclgrind"));
    CHECK(mismatches(result, {{1e9 + 50, 3}}, 2) == none_wrong);
}

TEST_CASE("the pulse kernels", "[.][oclgrind]") {
    const Tuning tuning{.sideband = Sideband::lower};
    const Dispersed pulse{3, 300, 2, 150};
    MemoryRecording recording({with_pulses(Voltages(1, 768), {pulse}, tuning), Voltages(1, 768, 2)}, 2);
    tuning.describe(recording.info);
    const SearchResult result = search_pulses(recording, {.dm_min = 2.8, .dm_max = 3.2}, verified_on_opencl);
    CHECK(result.device.starts_with("Oclgrind"));
    CHECK(faults(result, {pulse}) == no_faults);
    // Wide pulses at several DMs take subbands.
    MemoryRecording longer(Voltages(1, 2048));
    tuning.describe(longer.info);
    CHECK(search_pulses(longer, {.dm_max = 20, .min_width_s = 102.4e-6}, verified_on_opencl).verified);
}

TEST_CASE("the kernels for pulses in stored spectra", "[.][oclgrind]") {
    const Dispersed pulse{8, 40, 2, 20};
    Dynamic spectra(100, 70);
    const SearchResult result =
        search_pulses(spectra.pulse(pulse), {.dm_max = 12, .max_width_s = 2e-3}, verified_on_opencl);
    CHECK(result.device.starts_with("Oclgrind"));
    CHECK(result.candidates.size() == 1);
}

} // namespace
} // namespace ozma::test
