#include "pipeline/diagnostics/accuracy.hpp"
#include "pipeline/stages/spectra/fftw_power.hpp"
#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stages/spectra/test_input.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"

#include <algorithm>

namespace ozma::test {
namespace {

TEST_CASE("the fused 32K kernel gives FFTW's sums and peaks with every loader", "[slow]") {
    const auto device = test_device();
    for (const Loader& loader : all_loaders(32768)) {
        const Accuracy accuracy = measure_power(device, loader.transform);
        CAPTURE(loader.name);
        CHECK(accuracy.layout == (loader.transform.format.complex ? "4 x 8192" : "2 x 8192"));
        CHECK(accuracy.error <= 6e-7);
    }
}

TEST_CASE("the fused kernel gives FFTW's sums and peaks in every kind of layout", "[slow]") {
    const auto device = test_device();
    for (const std::size_t size : {2U, 32U, 1024U, 16384U, 65536U, 1U << 21}) {
        CAPTURE(size);
        CHECK(measure_power(device, {size, fft::cs1}).error <= 1e-6);
    }
    CHECK(measure_power(device, {65536, fft::cs8, 2}).error <= 1e-6);
}

TEST_CASE("the fused kernel works on small devices", "[slow]") {
    const auto [limits, layout] =
        GENERATE(std::pair(fft::Limits{32768, 256}, "4 x 8192"), std::pair(fft::Limits{32768, 64}, "256, then 128"),
                 std::pair(fft::Limits{1024, 1}, "32, then 32, then 32"));
    const Accuracy accuracy = measure_power(test_device({.limits = limits}), {32768, fft::cs1});
    CHECK(accuracy.layout == layout);
    CHECK(accuracy.error <= 6e-7);
}

TEST_CASE("rows of any length are summed, and peaks under the threshold are not reported") {
    // At 65536, a row of 40 is more than fits between the passes.
    const std::size_t size = GENERATE(1024U, 65536U);
    const SpectraSpec spec{{size, fft::cs1}, {size / 4, size}, 70, 70};
    const Backend backend = Backend::on(test_device());
    SampleBuffer buffer(backend, spec.buffer_bytes());
    const std::unique_ptr<SpectraStage> stage = make_device_spectra(*backend.device, spec, buffer);
    const TestRequest test(spec, buffer);
    FftwPower<double> reference(spec);

    PowerRequest request = test.request();
    const Power all = reference.power(buffer.on_host(), request);
    request.threshold = (std::ranges::min(all.peaks) + std::ranges::max(all.peaks)) / 2;
    for (const std::size_t row_frames : {1U, 7U, 40U, 70U}) {
        CAPTURE(size, row_frames);
        request.row_frames = row_frames;
        const Power found = stage->power(request);
        const Power expected = reference.power(buffer.on_host(), request);
        CHECK(relative_error(found.rows, expected.rows) <= 1e-6);
        CHECK(relative_error(found.peaks, expected.peaks) <= 1e-6);
        CHECK(std::ranges::min(found.peaks) == request.threshold);
    }
}

} // namespace
} // namespace ozma::test
