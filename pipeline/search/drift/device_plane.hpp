#pragma once

#include "pipeline/search/drift/plane.hpp"

namespace ozma::drift {

/// The most columns that the device has room for.
std::size_t device_capacity(const fft::Device& device, const Plan& plan);

/// What such a plane takes of the host's memory, beside any window there.
std::uint64_t device_plane_bytes(const fft::Device& device, const Plan& plan);

/// The plane of voltages on an OpenCL device, with windows of at most `capacity` columns. It throws DeviceError.
std::unique_ptr<Plane> make_device_plane(fft::Device& device, const Plan& plan, std::size_t capacity);

} // namespace ozma::drift
