// Arrays on a device, and their copies on the host.
#pragma once

#include "fft/device.hpp"
#include "fft/transform.hpp"
#include "pipeline/compute/launch.hpp"

#include <algorithm>
#include <span>
#include <vector>

namespace ozma {

/// An array on the device, and its twin in pinned host memory, which the device reaches at the bus's full speed
/// while the host does something else.
template <typename T>
class TwinBuffer {
public:
    TwinBuffer(const fft::Device& device, const fft::Queue& queue, std::size_t size)
        : queue_(queue), on_device_(device.make_buffer(size * sizeof(T))), stock_(device.pinned_stock()),
          pinned_(stock_->take(queue, size * sizeof(T))),
          on_host_(reinterpret_cast<T*>(pinned_->bytes().data()), size) {}
    TwinBuffer(const TwinBuffer&) = delete;
    TwinBuffer& operator=(const TwinBuffer&) = delete;
    ~TwinBuffer() {
        clFinish(queue_()); // the C call does not throw on a device that has failed
        stock_->give_back(std::move(pinned_));
    }

    [[nodiscard]] std::span<T> on_host() const { return on_host_; }
    [[nodiscard]] const cl::Buffer& on_device() const { return on_device_; }

    void upload(std::size_t count) { queue_.upload(on_device_, 0, count * sizeof(T), on_host_.data(), false); }
    const cl::Buffer& upload(std::span<const T> values) {
        std::ranges::copy(values, on_host_.begin());
        upload(values.size());
        return on_device_;
    }
    /// The values are there once the queue is done.
    std::span<const T> download(std::size_t count) {
        queue_.download(on_device_, 0, count * sizeof(T), on_host_.data(), false);
        return on_host_.first(count);
    }

private:
    fft::Queue queue_;
    cl::Buffer on_device_;
    std::shared_ptr<fft::PinnedStock> stock_;
    std::unique_ptr<fft::PinnedMemory> pinned_;
    std::span<T> on_host_;
};

/// An array on the device that grows to hold what is sent.
template <typename T>
class ListBuffer {
public:
    /// Waits for the queue, unless the list is empty or the one that it holds already.
    const cl::Buffer& send(const fft::Queue& queue, std::vector<T> values) {
        if (values.empty() || std::ranges::equal(std::as_bytes(std::span(values)), std::as_bytes(std::span(values_))))
            return buffer_;
        values_ = std::move(values);
        queue.upload(with_room(queue, values_.size()), 0, values_.size() * sizeof(T), values_.data(), true);
        return buffer_;
    }
    /// What it held is lost if it grows.
    const cl::Buffer& with_room(const fft::Queue& queue, std::size_t count) {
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

/// Copies values from the device, once the queue has got so far.
template <typename T>
void read_back(const fft::Queue& queue, const cl::Buffer& buffer, std::size_t first, std::span<T> values) {
    queue.download(buffer, first * sizeof(T), values.size_bytes(), values.data(), true);
}

} // namespace ozma
