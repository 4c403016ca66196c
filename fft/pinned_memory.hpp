// Host memory that a device reaches at the bus's full speed.
#pragma once

#include "fft/opencl.hpp"

#include <list>
#include <memory>
#include <mutex>
#include <span>

namespace ozma::fft {

class PinnedMemory {
public:
    PinnedMemory(const cl::CommandQueue& queue, std::size_t bytes);
    PinnedMemory(const PinnedMemory&) = delete;
    PinnedMemory& operator=(const PinnedMemory&) = delete;
    ~PinnedMemory();

    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

private:
    cl::CommandQueue queue_;
    cl::Buffer buffer_;
    std::span<std::byte> bytes_;
};

/// Pinning takes 0.5 s for each GB, during which the driver does nothing else. So a program that runs search after
/// search keeps what one has freed for the next. It then never holds more than was in use at once. Threads may share
/// it.
class PinnedStock {
public:
    /// Until this is called, what is given back is freed.
    void start_keeping();
    std::unique_ptr<PinnedMemory> take(const cl::CommandQueue& queue, std::size_t bytes);
    /// No transfer may still use it.
    void give_back(std::unique_ptr<PinnedMemory> memory) noexcept;

private:
    std::mutex mutex_;
    bool keeps_ = false;
    std::list<std::unique_ptr<PinnedMemory>> idle_; // the oldest first
};

} // namespace ozma::fft
