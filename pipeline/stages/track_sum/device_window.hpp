// The PowerWindow on an OpenCL device, and the host's checks of it.
#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

/// The most columns that the device has room for.
std::size_t device_capacity(const fft::Device& device, const TrackPlan& plan);

/// The host memory that a device's window takes, besides its cells.
std::uint64_t device_window_bytes(const fft::Device& device, const TrackPlan& plan);

/// A window of at most `capacity` columns on an OpenCL device. Its calls throw DeviceError.
std::unique_ptr<PowerWindow> make_device_window(fft::Device& device, const TrackPlan& plan, std::size_t capacity);

/// Wraps a device's window so that the host repeats its calls: all of them, or the first of each kind and then a
/// sample. The wrapper throws MismatchError.
std::unique_ptr<PowerWindow> with_checks(std::unique_ptr<PowerWindow> power_window, const TrackPlan& plan,
                                         Checks checks, std::size_t threads);

/// The memory that the checks take, besides a RowMaker for each thread that checks.
std::uint64_t check_bytes(const TrackPlan& plan, Checks checks);

} // namespace ozma::drift
