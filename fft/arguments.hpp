// The parameters of the kernels named `transform`, in their order. Each starts with an Input's, then has a sink's.
#pragma once

#include "fft/opencl.hpp"

namespace ozma::fft {

/// Complex numbers in one buffer or, with their imaginary parts apart, in two.
struct Buffers {
    cl::Buffer values{};
    cl::Buffer imaginary{};
};

/// The frames that one call transforms.
struct Input {
    Buffers samples{};
    cl::Buffer list{}; ///< frame numbers, for the power sink; `first` and `count` then refer to this list
    std::size_t first = 0;
    std::size_t count = 0;
    float sign = 1; ///< -1 conjugates the samples

    static constexpr cl_uint parameters = 8;

    void set(cl::Kernel& kernel, const cl::Buffer& window, const cl::Buffer& twiddles) const {
        set_arguments(kernel, 0, samples.values, samples.imaginary, list, window, static_cast<cl_uint>(first), sign,
                      twiddles, static_cast<cl_uint>(count));
    }
};

/// For kernels/spectra.cl.
struct StoreSink {
    Buffers spectra{};
    std::size_t first = 0; ///< frame
    float scale = 1;
    float sign = 1; ///< -1 conjugates the bins

    static constexpr cl_uint parameters = 5;

    void set(cl::Kernel& kernel) const {
        set_arguments(kernel, Input::parameters, spectra.values, spectra.imaginary, static_cast<cl_uint>(first), scale,
                      scale * sign);
    }

    /// In kernels/joined_passes.cl, the first pass's sink follows the second's.
    void set_between(cl::Kernel& kernel, const cl::Buffer& progress) const {
        set_arguments(kernel, Input::parameters + parameters, spectra.values, static_cast<cl_uint>(first), progress);
    }
};

/// For kernels/sink_power.cl.
struct PowerSink {
    std::size_t row_frames = 1;
    std::size_t row_runs = 1;
    cl::Buffer weights{};
    float threshold = 0;
    cl::Buffer run_sums{};
    cl::Buffer peaks{};
    std::size_t first_peak_frame = 0;

    void set(cl::Kernel& kernel) const {
        set_arguments(kernel, Input::parameters, static_cast<cl_uint>(row_frames), static_cast<cl_uint>(row_runs),
                      weights, threshold, run_sums, peaks, static_cast<cl_uint>(first_peak_frame));
    }
};

} // namespace ozma::fft
