#pragma once

#include "fft/device.hpp"

#include <algorithm>
#include <span>

namespace ozma {

/// An array on the device, and its twin in pinned host memory, which the device reaches at the bus's full speed
/// while the host does something else.
template <typename T>
class TwinBuffer {
public:
    TwinBuffer(const fft::Device& device, const cl::CommandQueue& queue, std::size_t size)
        : queue_(queue), on_device_(device.make_buffer(size * sizeof(T))),
          pinned_(device.context(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size * sizeof(T)),
          on_host_(static_cast<T*>(
                       queue.enqueueMapBuffer(pinned_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size * sizeof(T))),
                   size) {}
    TwinBuffer(const TwinBuffer&) = delete;
    TwinBuffer& operator=(const TwinBuffer&) = delete;
    ~TwinBuffer() { // through the C calls, which do not throw on a device that has failed
        clEnqueueUnmapMemObject(queue_(), pinned_(), on_host_.data(), 0, nullptr, nullptr);
        clFinish(queue_());
    }

    [[nodiscard]] std::span<T> on_host() const { return on_host_; }
    [[nodiscard]] const cl::Buffer& on_device() const { return on_device_; }

    void upload(std::size_t count) {
        queue_.enqueueWriteBuffer(on_device_, CL_FALSE, 0, count * sizeof(T), on_host_.data());
    }
    const cl::Buffer& upload(std::span<const T> values) {
        std::ranges::copy(values, on_host_.begin());
        upload(values.size());
        return on_device_;
    }
    /// The values are there once the queue is done.
    std::span<const T> download(std::size_t count) {
        queue_.enqueueReadBuffer(on_device_, CL_FALSE, 0, count * sizeof(T), on_host_.data());
        return on_host_.first(count);
    }

private:
    cl::CommandQueue queue_;
    cl::Buffer on_device_;
    cl::Buffer pinned_;
    std::span<T> on_host_;
};

} // namespace ozma
