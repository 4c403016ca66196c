#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"

namespace ozma {

namespace fft {
class Device;
}

/// The backend and its engines report OpenCL's failures as DeviceError.
std::unique_ptr<Backend> make_opencl_backend(std::shared_ptr<fft::Device> device);

} // namespace ozma
