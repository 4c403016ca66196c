// An integrated GPU's buffers lie in the host's memory, and so belong in the MemoryPlan.
#pragma once

#include "fft/tuning.hpp"
#include "pipeline/compute/devices.hpp"

namespace ozma {

/// What device buffers of so many bytes take of the host's memory.
inline std::uint64_t if_shared(const Backend& backend, std::uint64_t bytes) {
    return backend.device && !backend.device->has_own_memory() ? bytes : 0;
}

/// How many buffers of complex floats a plan keeps between its passes.
inline std::size_t scratch_buffers(const fft::Device& device, const fft::Transform& transform, fft::Sink sink) {
    const fft::Layout layout = layouts_to_try(device, workload_of(device, transform, sink, fft::many_frames)).front();
    return std::min<std::size_t>(layout.passes.size() - 1, 2);
}

} // namespace ozma
