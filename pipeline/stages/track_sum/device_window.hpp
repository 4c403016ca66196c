#pragma once

#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

/// The most columns that the device has room for.
std::size_t device_capacity(const fft::Device& device, const TrackPlan& plan);

/// The host memory that a device's window takes, besides its cells.
std::uint64_t device_window_bytes(const fft::Device& device, const TrackPlan& plan);

/// A window of at most `capacity` columns on an OpenCL device, for voltages only. Its calls throw DeviceError.
std::unique_ptr<PowerWindow> make_device_window(fft::Device& device, const TrackPlan& plan, std::size_t capacity);

} // namespace ozma::drift
