// The parameters of the kernels named `transform`, in their order. Each starts with an Input's, then has a sink's.
#pragma once

#include "fft/opencl.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

namespace ozma::fft {

/// A buffer that lives as long as the kernel, so that the driver cannot reuse its handle for another buffer.
struct Kept {
    cl_mem buffer = nullptr;
};

/// A kernel that sets only the arguments that have changed, since for a small batch the driver's calls take longer than
/// the transform.
class Kernel {
public:
    explicit Kernel(cl::Kernel kernel) : kernel_(std::move(kernel)) {}

    [[nodiscard]] const cl::Kernel& get() const { return kernel_; }

    /// Sets arguments in order, from `first` on. Counts become cl_uint.
    template <typename... Arguments>
    void set(cl_uint first, Arguments... arguments) {
        (set_one(first++, arguments), ...);
    }

private:
    void set_one(cl_uint index, std::size_t count) { update(index, static_cast<cl_uint>(count), count); }
    void set_one(cl_uint index, float value) { update(index, value, std::bit_cast<std::uint32_t>(value)); }
    void set_one(cl_uint index, Kept kept) { update(index, kept.buffer, std::bit_cast<std::uintptr_t>(kept.buffer)); }
    void set_one(cl_uint index, cl_mem buffer) {
        if (buffer != nullptr)
            known_.at(index).reset();
        set_one(index, Kept{buffer});
    }

    template <typename T>
    void update(cl_uint index, T value, std::uint64_t bits) {
        if (known_.at(index) != bits)
            kernel_.setArg(index, sizeof(T), &value); // NOLINT(bugprone-sizeof-expression): a cl_mem is a pointer
        known_.at(index) = bits;
    }

    cl::Kernel kernel_;
    std::array<std::optional<std::uint64_t>, 16> known_{};
};

/// Complex numbers in one buffer or, with their imaginary parts apart, in two. Nothing in this file owns its buffers.
struct Buffers {
    cl_mem values = nullptr;
    cl_mem imaginary = nullptr;
};

/// The frames that one call transforms.
struct Input {
    Buffers samples{};
    cl_mem list = nullptr; ///< chirps, or frame numbers for the power sink; `first` and `count` then go by this list
    std::size_t first = 0;
    std::size_t count = 0;
    float sign = 1; ///< -1 conjugates the samples

    static constexpr cl_uint parameters = 8;

    void set(Kernel& kernel, const cl::Buffer& window, const cl::Buffer& twiddles) const {
        kernel.set(0, samples.values, samples.imaginary, list, Kept{window()}, first, sign, Kept{twiddles()}, count);
    }
};

/// For kernels/spectra.cl.
struct StoreSink {
    Buffers spectra{};
    std::size_t first = 0; ///< frame
    float scale = 1;
    float sign = 1; ///< -1 conjugates the bins

    static constexpr cl_uint parameters = 5;

    void set(Kernel& kernel) const {
        kernel.set(Input::parameters, spectra.values, spectra.imaginary, first, scale, scale * sign);
    }
    /// Sends the spectra to the start of another buffer.
    static void redirect(Kernel& kernel, cl_mem values) {
        kernel.set(Input::parameters, values, cl_mem{}, std::size_t{0});
    }
};

/// For kernels/detected.cl.
struct DetectSink {
    cl_mem powers = nullptr;
    std::size_t first = 0; ///< frame
    cl_mem weights = nullptr;
    float threshold = 0;
    cl_mem peaks = nullptr;
    std::size_t first_peak = 0;

    static constexpr cl_uint parameters = 6;

    void set(Kernel& kernel) const {
        kernel.set(Input::parameters, powers, first, weights, threshold, peaks, first_peak);
    }
};

/// The parameters that kernels/joined_passes.cl has after those of its sink.
struct Joint {
    cl_mem scratch = nullptr;
    Kept progress;

    void set(Kernel& kernel, cl_uint sink_parameters) const {
        kernel.set(Input::parameters + sink_parameters, scratch, progress);
    }
};

/// The parameters that kernels/slab_passes.cl has after those of its sink.
struct Slab {
    cl_mem scratch = nullptr;
    std::size_t behind = 0; ///< the second pass's first frame
    std::size_t ahead = 0;  ///< the first pass's

    void set(Kernel& kernel) const { kernel.set(Input::parameters + StoreSink::parameters, scratch, behind, ahead); }
};

/// For kernels/sink_power.cl.
struct PowerSink {
    std::size_t row_frames = 1;
    std::size_t row_runs = 1;
    cl_mem weights = nullptr;
    float threshold = 0;
    cl_mem run_sums = nullptr;
    cl_mem peaks = nullptr;
    std::size_t first_peak_frame = 0;

    void set(Kernel& kernel) const {
        kernel.set(Input::parameters, row_frames, row_runs, weights, threshold, run_sums, peaks, first_peak_frame);
    }
};

} // namespace ozma::fft
