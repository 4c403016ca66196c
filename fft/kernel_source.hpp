#pragma once

#include "fft/layout.hpp"
#include "fft/transform.hpp"

#include <string>

namespace ozma::fft {

struct Source {
    std::string text;
    std::string options = "-cl-std=CL1.2 -w";
};

/// The OpenCL C of each of a layout's launches: its constants, then a loader, the transform and a sink from kernels/.
/// Each has a kernel named `transform`, whose parameters fft/arguments.hpp mirrors.
std::vector<Source> kernel_sources(const Transform& transform, const Layout& layout, Sink sink, bool has_fma);

} // namespace ozma::fft
