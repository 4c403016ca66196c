// What the libraries share that tests preload between the program and OpenCL.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#include <dlfcn.h>

#include <array>
#include <string>

namespace ozma::test {

/// The function that `ours` stands in front of.
template <typename Function>
Function* next_function(Function* /*ours*/, const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

inline std::string name_of(cl_kernel kernel) {
    std::array<char, 64> name{};
    clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr);
    return name.data();
}

} // namespace ozma::test
