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

Speed time_vkfft(const DeviceBatch& batch) {
    const fft::Transform& transform = batch.frames().transform;
    cl_command_queue queue = batch.queue();
    cl_mem input = batch.input[0]();
    cl_mem output = batch.output[0]();
    cl::Context context = batch.queue.getInfo<CL_QUEUE_CONTEXT>();
    cl::Device chosen = context.getInfo<CL_CONTEXT_DEVICES>().front();
    cl_platform_id platform = cl::Platform(chosen.getInfo<CL_DEVICE_PLATFORM>())();
    std::uint64_t bytes = transform.output_bytes(batch.frames().count);

    VkFFTConfiguration configuration{};
    configuration.FFTdim = transform.rows > 1 ? 2 : 1;
    configuration.size[0] = transform.size;
    configuration.size[1] = transform.rows;
    configuration.numberBatches = batch.frames().count;
    configuration.platform = &platform;
    configuration.device = &chosen();
    configuration.context = &context();
    configuration.isInputFormatted = 1;
    configuration.inputBuffer = &input;
    configuration.inputBufferSize = &bytes;
    configuration.buffer = &output;
    configuration.bufferSize = &bytes;
    VkFFTLaunchParams launch{};
    launch.commandQueue = &queue;

    // Twiddle factors from a table, or computed: whichever is faster here.
    std::optional<Speed> best;
    for (const bool tables : {false, true}) {
        configuration.useLUT = tables ? 1 : 0;
        VkFFTApplication application{};
        check(initializeVkFFT(&application, configuration));
        const Speed speed = time_launches(batch, [&] { check(VkFFTAppend(&application, -1, &launch)); });
        deleteVkFFT(&application);
        if (!best || speed.seconds_per_frame < best->seconds_per_frame)
            best = speed;
    }
    return *best;
}

} // namespace ozma::bench
