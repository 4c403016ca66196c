#pragma once

#include "fft/device.hpp"

#include <memory>
#include <stdexcept>

namespace ozma::test {

/// The best OpenCL device: a GPU if there is one, else PoCL.
inline std::shared_ptr<fft::Device> test_device(const fft::DeviceOptions& options = {}) {
    const std::vector<cl::Device> devices = fft::find_devices();
    if (devices.empty())
        throw std::runtime_error("the tests need an OpenCL device; PoCL will do");
    return std::make_shared<fft::Device>(devices.front(), options);
}

/// PoCL starts a launch's work-groups in order too, though it is not worth joining passes there.
inline std::shared_ptr<fft::Device> joining_device() {
    return test_device({.limits = {{65536, 256, true, true}}});
}

} // namespace ozma::test
