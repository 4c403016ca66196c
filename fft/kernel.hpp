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

} // namespace ozma::fft
