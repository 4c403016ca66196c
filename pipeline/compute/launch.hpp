// What every stage uses to build its kernels and launch them.
#pragma once

#include "fft/definitions.hpp"
#include "fft/device.hpp"
#include "fft/kernel_source.hpp"
#include "fft/opencl.hpp"
#include "pipeline/core/error.hpp"

namespace ozma {

/// Throws DeviceBusyError if the error may pass once other programs are done with the device, and else DeviceError.
[[noreturn]] void throw_device_error(const cl::Error& error);

/// Calls `work`, and turns OpenCL's errors into DeviceError.
template <typename Work>
auto with_device_errors(Work work) {
    try {
        return work();
    } catch (const cl::Error& error) {
        throw_device_error(error);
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

inline constexpr std::size_t most_plain_group_items = 128;

/// The size of a work-group that needs no particular one. Some drivers compile a kernel again for each size.
inline std::size_t plain_group_items(const fft::Device& device) {
    return device.group_items(most_plain_group_items);
}

inline std::size_t plain_group_items(const fft::Queue& queue) {
    return plain_group_items(*queue.device());
}

/// Launches at least `count` work-items along the first dimension.
template <typename... Others>
void launch_along(const fft::Queue& queue, const cl::Kernel& kernel, std::size_t count, Others... others) {
    const std::size_t items = plain_group_items(queue);
    queue.launch(kernel, cl::NDRange(fft::round_up(count, items), others...),
                 cl::NDRange(items, std::min<std::size_t>(others, 1)...));
}

/// Launches `groups` work-groups along the first dimension.
template <typename... Others>
void launch_groups(const fft::Queue& queue, const cl::Kernel& kernel, std::size_t groups, Others... others) {
    launch_along(queue, kernel, groups * plain_group_items(queue), others...);
}

} // namespace ozma
