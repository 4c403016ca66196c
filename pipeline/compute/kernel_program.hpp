#pragma once

#include "fft/definitions.hpp"
#include "fft/device.hpp"
#include "fft/kernel_source.hpp"

namespace ozma {

/// The source of some of a search's kernels: what all kernels share, the definitions, and then the files.
inline fft::Source kernel_program(const fft::Device& device, const fft::Definitions& define,
                                  std::initializer_list<std::string_view> files) {
    fft::Source source{fft::preamble(device.limits().ptx, device.has_fma()) + define.text()};
    for (const std::string_view file : files)
        source.text += file;
    return source;
}

} // namespace ozma
