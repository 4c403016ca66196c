#include "pipeline/compute/sample_buffer.hpp"

#include "pipeline/compute/buffers.hpp"

#include <utility>

namespace ozma {

struct SampleBuffer::DeviceSide {
    DeviceSide(const fft::Device& device, std::size_t bytes, Filler filler) : queue(device.make_queue()) {
        samples = filler == Filler::host ? pinned.emplace(device, queue, bytes).on_device() : device.make_buffer(bytes);
    }

    fft::Queue queue;
    std::optional<TwinBuffer<std::byte>> pinned;
    cl::Buffer samples;
    std::unique_ptr<std::byte[]> fetched; // in place of `pinned`; only the pages that are written to take memory
    bool is_ahead = false;                // of the host's copy
};

SampleBuffer::SampleBuffer(const Backend& backend, std::size_t bytes, Filler filler) : size_(bytes) {
    if (backend.device)
        device_ = with_device_errors([&] { return std::make_unique<DeviceSide>(*backend.device, bytes, filler); });
    if (!device_)
        bytes_ = unpinned_.emplace(bytes).bytes();
    else if (device_->pinned)
        bytes_ = device_->pinned->on_host();
}

SampleBuffer::~SampleBuffer() = default;

std::span<std::byte> SampleBuffer::to_fill() {
    if (device_)
        device_->is_ahead = false;
    return bytes_;
}

void SampleBuffer::mark_filled(std::size_t bytes) {
    unsent_bytes_ = bytes;
    ++fills_;
}

std::span<std::byte> SampleBuffer::on_host_with(std::size_t first, std::size_t bytes) const {
    if (!device_)
        return bytes_;
    if (bytes_.empty() && !device_->fetched)
        device_->fetched = std::make_unique_for_overwrite<std::byte[]>(size_);
    const std::span<std::byte> all = bytes_.empty() ? std::span(device_->fetched.get(), size_) : bytes_;
    if (device_->is_ahead && bytes > 0) {
        if (device_->fetched) // or the driver takes the pages' first faults, while other threads wait for its lock
            std::ranges::fill(all.subspan(first, bytes), std::byte{});
        with_device_errors([&] { read_back(queue(), device_->samples, first, all.subspan(first, bytes)); });
        device_->is_ahead = bytes < size_;
    }
    return all;
}

void SampleBuffer::send_changes(std::size_t first, std::size_t bytes) {
    if (device_ && unsent_bytes_ == 0)
        with_device_errors([&] { queue().upload(device_->samples, first, bytes, &on_host_with(0, 0)[first], true); });
}

const fft::Queue& SampleBuffer::queue() const {
    return device_->queue;
}

const cl::Buffer& SampleBuffer::on_device() {
    if (unsent_bytes_ > 0)
        device_->pinned.value().upload(std::exchange(unsent_bytes_, 0));
    return device_->samples;
}

const cl::Buffer& SampleBuffer::on_device_when_uploaded() {
    if (unsent_bytes_ > 0)
        with_device_errors([&] {
            on_device();
            fft::sleep_until_done(queue());
        });
    return on_device();
}

void SampleBuffer::mark_filled_on_device() {
    device_->fetched.reset();
    device_->is_ahead = true;
    ++fills_;
}

} // namespace ozma
