// The Khronos C++ bindings, set up for OpenCL 1.2 with exceptions.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <string>

namespace ozma::fft {

/// Sleeps until the queue is empty. Some drivers spin a core in clFinish; this never does.
void sleep_until_done(const cl::CommandQueue& queue);

bool is_out_of_memory(const cl::Error& error);

/// One line that names the failed call and its error.
std::string describe(const cl::Error& error);

/// Sets a kernel's arguments, in order, from argument `first` on.
template <typename... Arguments>
void set_arguments(cl::Kernel& kernel, cl_uint first, const Arguments&... arguments) {
    (kernel.setArg(first++, arguments), ...);
}

} // namespace ozma::fft
