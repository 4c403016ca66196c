// 32768-point transforms made with cuFFTDx, NVIDIA's library for FFTs inside a kernel of one's own. For Hopper only.
#pragma once

#include <cufft.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace ozma::bench {

struct DxBatch {
    const void* samples = nullptr;
    bool signs = false; ///< the samples are +-1 bits, not complex floats
    std::size_t frames = 0;
    cufftComplex* spectra = nullptr;
    float* peaks = nullptr; ///< if not null, of signs: each is raised to its frame's largest power, instead of spectra
    float threshold = 0;    ///< for peaks
};

struct DxKernel {
    std::string layout;
    std::function<void()> launch;
};

/// cuFFTDx's own block of 32768, and Ozma's split into 4 x 8192 with 16 and with 32 points a thread.
std::vector<DxKernel> cufftdx_kernels(const DxBatch& batch);

} // namespace ozma::bench
