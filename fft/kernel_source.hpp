#pragma once

#include "fft/layout.hpp"
#include "fft/transform.hpp"

#include <string>

namespace ozma::fft {

struct Source {
    std::string text;
    std::string options = "-cl-std=CL1.2 -w";
};

/// What every program starts with: kernels/hardware.cl and complex arithmetic.
std::string preamble(bool ptx, bool has_fma);

/// The OpenCL C of each of a layout's kernels: its constants, then a loader, the transform and a sink from kernels/.
/// Each is named `transform`, and fft/arguments.hpp mirrors its parameters.
std::vector<Source> kernel_sources(const Transform& transform, const Layout& layout, Sink sink, bool has_fma);

/// For a kernel that transforms whole frames in its own way: the text up to block_fft(), for a layout of one pass.
/// kernels/samples.cl may follow it, to decode samples of this format.
Source block_source(const Layout& layout, bool has_fma, const SampleFormat& format = cf32);

} // namespace ozma::fft
