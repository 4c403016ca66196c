// For a process that shares its machine with someone's desktop: short launches, and no spinning.
#pragma once

#include "fft/opencl.hpp"

#include <vector>

namespace ozma::fft {

/// From now on, every launch is cut into slices that take about `slice_s` on its device, and only a few wait there at a
/// time. Call it before any device is opened.
void become_guest(double slice_s);
bool is_guest();

/// What a guest's kernels start with, so that a slice's work-groups keep their numbers. Otherwise it is empty.
std::string_view guest_preamble();

/// Enqueues a kernel on an in-order queue. A guest cuts it along its last dimension, so no result may depend on that
/// one's size.
void launch(const cl::CommandQueue& queue, const cl::Kernel& kernel, const cl::NDRange& items,
            const cl::NDRange& group = cl::NullRange);

/// A guest sleeps until the queue is done. For before a call that blocks, in which a driver may spin.
void wait_idle(const cl::CommandQueue& queue);

/// Of the slices that were timed.
struct SliceTimes {
    std::vector<float> seconds; ///< of the latest few thousand that took a millisecond or more
    double wall_s = 0;          ///< from the first launch to the last
    double cpu_s = 0;           ///< that the process took meanwhile
};

SliceTimes slice_times();

} // namespace ozma::fft
