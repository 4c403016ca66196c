#pragma once

#include "fft/layout.hpp"
#include "fft/transform.hpp"

#include <string>

namespace ozma::fft {

/// Everything that one pass's program depends on.
struct KernelChoice {
    PassLayout pass;
    Sink sink = Sink::store;
    bool listed = false; ///< frames are picked by a list
    bool has_fma = false;
};

/// The OpenCL C of one pass: its constants, then a loader, the transform and a sink from kernels/.
std::string kernel_source(const Transform& transform, const KernelChoice& choice);

} // namespace ozma::fft
