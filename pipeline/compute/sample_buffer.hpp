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

/// One thread's packed samples. On an OpenCL backend they lie in pinned memory, and are uploaded when a stage first
/// asks for them there, so every stage shares one upload.
class SampleBuffer {
public:
    SampleBuffer(const Backend& backend, std::size_t bytes);
    ~SampleBuffer();

    /// Fill this, then call mark_filled().
    [[nodiscard]] std::span<std::byte> on_host() const { return bytes_; }
    void mark_filled(std::size_t bytes);
    /// How often it has been filled.
    [[nodiscard]] std::uint64_t fills() const { return fills_; }

    // The rest is for an OpenCL backend.

    /// Each buffer has a queue, so one thread's upload overlaps another's kernels.
    [[nodiscard]] const fft::Queue& queue() const;
    /// For a kernel on queue(). The caller waits for that queue before the buffer is filled again.
    const cl::Buffer& on_device();
    /// For a kernel on any queue: it waits for the upload.
    const cl::Buffer& on_device_when_uploaded();

private:
    struct Pinned;

    std::optional<PageBuffer> unpinned_;
    std::unique_ptr<Pinned> pinned_;
    std::span<std::byte> bytes_;
    std::size_t unsent_bytes_ = 0;
    std::uint64_t fills_ = 0;
};

} // namespace ozma
