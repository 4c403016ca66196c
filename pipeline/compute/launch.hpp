// What every stage uses to build its kernels and launch them.
#pragma once

#include "fft/definitions.hpp"
#include "fft/device.hpp"
#include "fft/kernel_source.hpp"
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

/// The source of some of a search's kernels: what all kernels share, the definitions, and then the files.
inline fft::Source kernel_program(const fft::Device& device, const fft::Definitions& define,
                                  std::initializer_list<std::string_view> files) {
    fft::Source source{fft::preamble(device.limits().ptx, device.has_fma()) + define.text()};
    for (const std::string_view file : files)
        source.text += file;
    return source;
}

/// A kernel's 32-bit argument. A negative number keeps its bits.
constexpr cl_uint as_uint(std::integral auto value) {
    return static_cast<cl_uint>(value);
}

/// The size of a work-group that needs no particular one. Some drivers compile a kernel again for each size.
inline constexpr std::size_t plain_group_items = 128;

/// Launches at least `count` work-items along the first dimension.
template <typename... Others>
void launch_along(const fft::Queue& queue, const cl::Kernel& kernel, std::size_t count, Others... others) {
    queue.launch(kernel, cl::NDRange(fft::divide_up(count, plain_group_items) * plain_group_items, others...),
                 cl::NDRange(plain_group_items, std::min<std::size_t>(others, 1)...));
}

} // namespace ozma
