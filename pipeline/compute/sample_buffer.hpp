#pragma once

#include "pipeline/compute/devices.hpp"
#include "pipeline/input/page_buffer.hpp"

namespace cl {
class Buffer;
}

namespace ozma::fft {
class Queue;
}

namespace ozma {

/// One thread's samples. On an OpenCL backend they lie in pinned memory, and are uploaded when a stage first asks for
/// them there, so every stage shares one upload. What a kernel has changed comes back when a stage asks for it here.
class SampleBuffer {
public:
    /// Which side fills it. If the device does, the host's copy takes memory only while it is wanted.
    enum class Filler : std::uint8_t { host, device };

    SampleBuffer(const Backend& backend, std::size_t bytes, Filler filler = Filler::host);
    ~SampleBuffer();

    /// Fill this, then call mark_filled().
    [[nodiscard]] std::span<std::byte> to_fill();
    void mark_filled(std::size_t bytes);
    /// How often it has been filled.
    [[nodiscard]] std::uint64_t fills() const { return fills_; }

    /// The whole buffer. It costs a download if the device has changed the samples.
    [[nodiscard]] std::span<std::byte> on_host() const { return on_host_with(0, size_); }
    /// The whole buffer, of which only these bytes are sure to be up to date.
    [[nodiscard]] std::span<std::byte> on_host_with(std::size_t first, std::size_t bytes) const;
    /// For when the host has changed some bytes of a buffer that is filled.
    void send_changes(std::size_t first, std::size_t bytes);

    // The rest is for an OpenCL backend.

    /// Each buffer has a queue, so one thread's upload overlaps another's kernels.
    [[nodiscard]] const fft::Queue& queue() const;
    /// For a kernel on queue(). The caller waits for that queue before the buffer is filled again.
    const cl::Buffer& on_device();
    /// For a kernel on any queue: it waits for the upload.
    const cl::Buffer& on_device_when_uploaded();
    /// For when kernels on queue() have filled it, or changed what it was filled with.
    void mark_filled_on_device();

private:
    struct DeviceSide;

    std::size_t size_;
    std::optional<PageBuffer> unpinned_;
    std::unique_ptr<DeviceSide> device_;
    std::span<std::byte> bytes_; // empty if the device fills it
    std::size_t unsent_bytes_ = 0;
    std::uint64_t fills_ = 0;
};

} // namespace ozma
