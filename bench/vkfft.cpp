#include "bench/peer.hpp"

#define VKFFT_BACKEND 3 // OpenCL
#include <vkFFT.h>

#include <stdexcept>

namespace ozma::bench {
namespace {

void check(VkFFTResult result) {
    if (result != VKFFT_SUCCESS)
        throw std::runtime_error("VkFFT gave error " + std::to_string(result));
}

} // namespace

Speed time_vkfft(fft::Device& device, std::size_t size, std::size_t frames) {
    DeviceBatch batch(device, {size}, frames);
    cl::Context context = device.context();
    cl::Device chosen = context.getInfo<CL_CONTEXT_DEVICES>().front();
    cl_platform_id platform = cl::Platform(chosen.getInfo<CL_DEVICE_PLATFORM>())();
    std::uint64_t bytes = batch.samples.size();

    VkFFTConfiguration configuration{};
    configuration.FFTdim = 1;
    configuration.size[0] = size;
    configuration.numberBatches = frames;
    configuration.platform = &platform;
    configuration.device = &chosen();
    configuration.context = &context();
    configuration.isInputFormatted = 1;
    configuration.inputBuffer = &batch.input();
    configuration.inputBufferSize = &bytes;
    configuration.buffer = &batch.output();
    configuration.bufferSize = &bytes;
    VkFFTLaunchParams launch{};
    launch.commandQueue = &batch.queue();

    // Twiddle factors from a table, or computed: whichever is faster here.
    std::optional<Speed> best;
    for (const bool tables : {false, true}) {
        configuration.useLUT = tables ? 1 : 0;
        VkFFTApplication application{};
        check(initializeVkFFT(&application, configuration));
        const Speed speed = batch.time([&] { check(VkFFTAppend(&application, -1, &launch)); });
        deleteVkFFT(&application);
        if (!best || speed.seconds_per_frame < best->seconds_per_frame)
            best = speed;
    }
    return *best;
}

} // namespace ozma::bench
