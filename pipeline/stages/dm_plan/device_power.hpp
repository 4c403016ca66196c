#pragma once

#include "fft/opencl.hpp"

#include <optional>

namespace ozma::dispersed {

/// A chunk's power on a device. Conditioning fills it through one queue, and the dedisperser reads it through another.
struct DevicePower {
    cl::Buffer values;
    std::optional<cl::Event> taken{}; ///< the values must stay until then
};

} // namespace ozma::dispersed
