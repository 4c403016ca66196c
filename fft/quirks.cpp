#include "fft/quirks.hpp"

#include <dlfcn.h>

#include <algorithm>

namespace ozma::fft {
namespace {

// NVIDIA reports 48 KB on every card, but compiles static arrays up to the hardware's limit.
std::size_t nvidia_local_kilobytes(cl_uint major, cl_uint minor) {
    if (major == 9 || major == 10)
        return 224;
    if (major == 8 && minor == 0)
        return 160;
    return major >= 8 ? 96 : 0;
}

} // namespace

Quirks quirks_of(const cl::Device& device) {
    // Intel's GPUs with matrix engines, such as Arc, are those that can double a thread's 128 registers.
    if (has_extension(device, "cl_intel_subgroup_matrix_multiply_accumulate"))
        return {.more_registers = "-cl-intel-256-GRF-per-thread"};
    if (!has_extension(device, "cl_nv_device_attribute_query"))
        return {};
    const cl_uint major = device.getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV>();
    const cl_uint minor = device.getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV>();
    // Earlier cards lack some of the instructions, among them those that let one work-group follow another.
    const bool since_ampere = major >= 8;
    return {.unreported_local_bytes = nvidia_local_kilobytes(major, minor) * 1024,
            .understates_kernel_group_items = true,
            .ordered_groups = since_ampere,
            .ptx = since_ampere};
}

bool spills_registers(cl::Program program, const cl::Device& device) {
    std::vector<cl::Kernel> kernels;
    program.createKernels(&kernels);
    return std::ranges::any_of(kernels, [&](const cl::Kernel& kernel) {
        cl_ulong bytes = 0;
        clGetKernelWorkGroupInfo(kernel(), device(), CL_KERNEL_SPILL_MEM_SIZE_INTEL, sizeof bytes, &bytes, nullptr);
        return bytes > 0;
    });
}

std::string unregistered_driver_advice() {
    // Containers often get NVIDIA's library without the file that tells the loader about it.
    auto* const library = dlopen("libnvidia-opencl.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr)
        return {};
    dlclose(library);
    return "NVIDIA's OpenCL driver is installed but shows no GPU. If this machine has one, set "
           "OCL_ICD_FILENAMES=libnvidia-opencl.so.1, or write that name into /etc/OpenCL/vendors/nvidia.icd";
}

} // namespace ozma::fft
