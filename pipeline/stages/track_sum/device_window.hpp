#pragma once

#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

/// The most columns that the device has room for.
std::size_t device_capacity(const fft::Device& device, const TrackPlan& plan);

/// What such a window takes of the host's memory, beside any window there.
std::uint64_t device_window_bytes(const fft::Device& device, const TrackPlan& plan);

/// The window of voltages on an OpenCL device, with windows of at most `capacity` columns. It throws DeviceError.
std::unique_ptr<PowerWindow> make_device_window(fft::Device& device, const TrackPlan& plan, std::size_t capacity);

} // namespace ozma::drift
