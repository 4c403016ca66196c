#include "pipeline/compute/sample_buffer.hpp"

#include "pipeline/compute/buffers.hpp"

#include <utility>

namespace ozma {

struct SampleBuffer::Pinned {
    Pinned(const fft::Device& device, std::size_t bytes) : queue(device.make_queue()), samples(device, queue, bytes) {}

    fft::Queue queue;
    TwinBuffer<std::byte> samples;
};

SampleBuffer::SampleBuffer(const Backend& backend, std::size_t bytes) {
    if (backend.device)
        pinned_ = with_device_errors([&] { return std::make_unique<Pinned>(*backend.device, bytes); });
    bytes_ = pinned_ ? pinned_->samples.on_host() : unpinned_.emplace(bytes).bytes();
}

SampleBuffer::~SampleBuffer() = default;

void SampleBuffer::mark_filled(std::size_t bytes) {
    unsent_bytes_ = bytes;
    ++fills_;
}

const fft::Queue& SampleBuffer::queue() const {
    return pinned_->queue;
}

const cl::Buffer& SampleBuffer::on_device() {
    if (unsent_bytes_ > 0)
        pinned_->samples.upload(std::exchange(unsent_bytes_, 0));
    return pinned_->samples.on_device();
}

const cl::Buffer& SampleBuffer::on_device_when_uploaded() {
    if (unsent_bytes_ > 0)
        with_device_errors([&] {
            on_device();
            fft::sleep_until_done(queue());
        });
    return on_device();
}

} // namespace ozma
