// The Khronos C++ bindings, set up for OpenCL 1.2 with exceptions.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <string>
#include <string_view>

namespace ozma::fft {

/// An event for the end of what has been enqueued so far, all of which is sent on its way.
cl::Event mark(const cl::CommandQueue& queue);

/// Some drivers spin a core while they wait; this never does.
void sleep_until(const cl::Event& done);

inline void sleep_until_done(const cl::CommandQueue& queue) {
    sleep_until(mark(queue));
}

bool has_extension(const cl::Device& device, std::string_view name);
cl::Platform platform_of(const cl::Device& device);

bool is_out_of_memory(const cl::Error& error);

/// One line that names the failed call and its error, with the start of the compiler's log if there is one.
std::string describe(const cl::Error& error);

/// Sets a kernel's arguments, in order, from argument `first` on.
template <typename... Arguments>
void set_arguments(cl::Kernel& kernel, cl_uint first, const Arguments&... arguments) {
    (kernel.setArg(first++, arguments), ...);
}

} // namespace ozma::fft
