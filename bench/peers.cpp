// Times Ozma's 32K kernels and their peers in one run, on the best OpenCL device.
#include "bench/peer.hpp"

#include <fmt/core.h>

namespace ozma::bench {
namespace {

constexpr std::size_t size = 32768;

struct Row {
    std::string name;
    Speed speed;
};

void print(const std::string& title, const std::vector<Row>& rows) {
    fmt::print("\n{:<40}{:>12}{:>20}{:>10}\n", title, "us per FFT", "Ozma is faster by", "error");
    for (const auto& [name, speed] : rows)
        fmt::print("  {:<38}{:>12.4f}{:>19.2f}x{:>10.1e}  {}\n", name, speed.seconds_per_frame * 1e6,
                   speed.seconds_per_frame / rows.front().speed.seconds_per_frame, speed.error, speed.layout);
}

void compare(const cl::Device& chosen) {
    fft::Device best(chosen);
    fft::Device portable(chosen, {.tuning = fft::Tuning::portable});
    const std::size_t frames = best.is_gpu() ? 4096 : 32;
    fmt::print("{}, driver {}\n", best.name(), chosen.getInfo<CL_DRIVER_VERSION>());

    std::vector<Row> floats{{"Ozma", time_transform(best, {size}, frames)},
                            {"Ozma, portable", time_transform(portable, {size}, frames)},
                            {"a copy", {copy_seconds_per_frame(best, size, frames)}}};
    std::vector<Row> peaks{{"Ozma", time_peaks(best, {size, fft::cs1})},
                           {"Ozma, portable", time_peaks(portable, {size, fft::cs1})}};
#ifdef OZMA_HAS_CUFFT
    if (best.name().starts_with("NVIDIA")) {
        floats.push_back({"cuFFT", time_cufft(size, frames)});
        peaks.push_back({"unpack + cuFFT + peak", time_cufft_chain(size, frames)});
    }
#endif
#ifdef OZMA_HAS_VKFFT
    floats.push_back({"VkFFT", time_vkfft(best, size, frames)});
#endif
#ifdef OZMA_HAS_CLFFT
    floats.push_back({"clFFT", time_clfft(best, size, frames)});
#endif
    print(fmt::format("32K float to float, batch {}", frames), floats);
    print("32K +-1 bits to peaks", peaks);
}

} // namespace
} // namespace ozma::bench

int main() try {
    const std::vector<cl::Device> devices = ozma::fft::find_devices();
    if (devices.empty())
        throw std::runtime_error("there is no OpenCL device");
    ozma::bench::compare(devices.front());
} catch (const std::exception& error) {
    std::fprintf(stderr, "ozma-peers: %s\n", error.what());
    return 1;
}
