// What small kernels' launches share.
#pragma once

#include "fft/guest.hpp"
#include "fft/transform.hpp"

#include <algorithm>
#include <span>
#include <vector>

namespace ozma {

/// An array on the device that grows to hold what is sent.
template <typename T>
class ListBuffer {
public:
    /// Waits for the queue, unless the list is empty or the one that it holds already.
    const cl::Buffer& send(const cl::CommandQueue& queue, std::vector<T> values) {
        if (values.empty() || std::ranges::equal(std::as_bytes(std::span(values)), std::as_bytes(std::span(values_))))
            return buffer_;
        values_ = std::move(values);
        fft::wait_idle(queue);
        queue.enqueueWriteBuffer(with_room(queue, values_.size()), CL_TRUE, 0, values_.size() * sizeof(T),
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
template <typename... Others>
void launch_along(const cl::CommandQueue& queue, const cl::Kernel& kernel, std::size_t count, Others... others) {
    fft::launch(queue, kernel, cl::NDRange(fft::divide_up(count, plain_group_items) * plain_group_items, others...),
                cl::NDRange(plain_group_items, std::min<std::size_t>(others, 1)...));
}

/// Copies values from the device, once the queue has got so far.
template <typename T>
void read_back(const cl::CommandQueue& queue, const cl::Buffer& buffer, std::size_t first, std::span<T> values) {
    fft::wait_idle(queue);
    queue.enqueueReadBuffer(buffer, CL_TRUE, first * sizeof(T), values.size_bytes(), values.data());
}

} // namespace ozma
