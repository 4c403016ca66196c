// One small run of every loader, sink and kind of exchange. CTest runs these under Oclgrind, which is slow.
#include "pipeline/diagnostics/accuracy.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/device.hpp"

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
}

TEST_CASE("the 32K kernels", "[.][oclgrind]") {
    const auto device = test_device();
    const Accuracy parked = measure_transform(*device, {32768, fft::cs8}, 1);
    CHECK(parked.layout == "2 x 16384");
    CHECK(parked.error <= 3e-7);
    CHECK(measure_transform(*device, {32768, fft::cs1}, 1).error <= 3e-7);
    CHECK(measure_power(device, {32768, fft::cs1}, 3).error <= 6e-7);
    CHECK(measure_power(test_device({.limits = {{32768, 256}}}), {32768, fft::cs8}, 2).error <= 6e-7);
}

TEST_CASE("splits and several passes on small devices", "[.][oclgrind]") {
    for (const fft::Limits limits : {fft::Limits{8192, 64}, fft::Limits{4096, 16}, fft::Limits{1024, 1}}) {
        const auto device = test_device({.limits = limits});
        CHECK(measure_transform(*device, {4096}, 1).error <= 5e-7);
        CHECK(measure_power(device, {4096, fft::cs1}, 4).error <= 1e-6);
    }
}

} // namespace
} // namespace ozma::test
