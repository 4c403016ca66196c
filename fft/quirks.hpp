#pragma once

#include "fft/opencl.hpp"

#include <cstddef>
#include <string>

namespace ozma::fft {

/// Where a driver differs from what it reports. The defaults are what the OpenCL specification promises.
struct Quirks {
    /// Local memory that a kernel may be able to declare, where that is more than the device reports.
    std::size_t unreported_local_bytes = 0;
    /// The driver reports a small work-group limit for every kernel, yet runs any size that it compiled for.
    bool understates_kernel_group_items = false;
    /// A work-group starts no later than any with a higher id, so it may wait for those before it.
    bool ordered_groups = false;
    /// The compiler takes the assembly language in kernels/hardware.cl.
    bool ptx = false;
    /// A compiler option that gives each thread more registers, at the cost of fewer threads; or empty.
    std::string more_registers{};
};

Quirks quirks_of(const cl::Device& device);

/// Whether Intel's compiler ran out of registers in any of the program's kernels.
bool spills_registers(cl::Program program, const cl::Device& device);

/// Advice if a GPU's driver is installed but not registered with the OpenCL loader; otherwise empty.
std::string unregistered_driver_advice();

} // namespace ozma::fft
