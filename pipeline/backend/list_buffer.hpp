// What small kernels' launches share.
#pragma once

#include "fft/opencl.hpp"
#include "fft/transform.hpp"

#include <cstdlib>
#include <vector>

namespace ozma {

inline std::size_t knob(const char* name, std::size_t usual) {
    const char* v = std::getenv(name);
    return v ? std::strtoul(v, nullptr, 10) : usual;
}

/// An array on the device that grows to hold what is sent.
template <typename T>
class ListBuffer {
public:
    /// Does not wait. The queue must be done with one list before the next is sent.
    const cl::Buffer& send(const cl::CommandQueue& queue, std::vector<T> values) {
        values_ = std::move(values);
        queue.enqueueWriteBuffer(with_room(queue, values_.size()), CL_FALSE, 0, values_.size() * sizeof(T),
                                 values_.data());
        return buffer_;
    }
    /// What it held is lost if it grows.
    const cl::Buffer& with_room(const cl::CommandQueue& queue, std::size_t count) {
        if (count > capacity_)
            buffer_ = cl::Buffer(queue.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_READ_WRITE, (capacity_ = count) * sizeof(T));
        return buffer_;
    }
    [[nodiscard]] const cl::Buffer& on_device() const { return buffer_; }

private:
    std::vector<T> values_;
    cl::Buffer buffer_;
    std::size_t capacity_ = 0;
};

/// A kernel's 32-bit argument. A negative number keeps its bits.
constexpr cl_uint as_uint(std::integral auto value) {
    return static_cast<cl_uint>(value);
}

/// The size of a work-group that needs no particular one. Some drivers compile a kernel again for each size.
inline constexpr std::size_t plain_group_items = 128;

/// Launches at least `count` work-items along the first dimension.
inline void launch_along(const cl::CommandQueue& queue, const cl::Kernel& kernel, std::size_t count,
                         std::size_t second = 1, std::size_t third = 1) {
    queue.enqueueNDRangeKernel(kernel, cl::NullRange,
                               {fft::divide_up(count, plain_group_items) * plain_group_items, second, third},
                               {plain_group_items, 1, 1});
}

} // namespace ozma
