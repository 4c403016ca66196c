#pragma once

#include "fft/opencl.hpp"
#include "pipeline/core/error.hpp"

namespace ozma {

/// Calls `work`, and turns OpenCL's errors into DeviceError.
template <typename Work>
auto with_device_errors(Work work) {
    try {
        return work();
    } catch (const cl::Error& error) {
        // NVIDIA's driver makes no context on a card that is full or taken, and says one of the last two.
        const bool no_context = std::string_view(error.what()) == "clCreateContext";
        if (fft::is_out_of_memory(error) || error.err() == CL_DEVICE_NOT_AVAILABLE ||
            (no_context && (error.err() == CL_OUT_OF_RESOURCES || error.err() == CL_INVALID_DEVICE)))
            throw DeviceBusyError(fft::describe(error));
        throw DeviceError(fft::describe(error));
    }
}

} // namespace ozma
