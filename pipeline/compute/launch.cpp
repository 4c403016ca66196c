#include "pipeline/compute/launch.hpp"

namespace ozma {

void throw_device_error(const cl::Error& error) {
    const cl_int code = error.err();
    // NVIDIA's driver makes no context on a card that is full or taken, and says one of these two.
    const bool is_taken = std::string_view(error.what()) == "clCreateContext" &&
                          (code == CL_OUT_OF_RESOURCES || code == CL_INVALID_DEVICE);
    const bool is_full = fft::is_out_of_memory(error) && code != CL_INVALID_BUFFER_SIZE; // which no waiting cures
    if (is_taken || is_full || code == CL_DEVICE_NOT_AVAILABLE)
        throw DeviceBusyError(fft::describe(error));
    throw DeviceError(fft::describe(error));
}

} // namespace ozma
