#pragma once

#include "fft/opencl.hpp"
#include "pipeline/error.hpp"

namespace ozma {

/// Calls `work`, and turns OpenCL's errors into DeviceError.
template <typename Work>
auto with_device_errors(Work work) {
    try {
        return work();
    } catch (const cl::Error& error) {
        throw DeviceError(fft::describe(error));
    }
}

} // namespace ozma
