// The arena of tables.hpp on a device. OpenCL promises only a quarter of the memory in one buffer, so the arena may lie
// in several, its pages. Kernels reach it through two macros:
//
//     ARENA               their last parameters
//     AT(place, offset)   the value at place + offset; with one page, a constant offset costs no arithmetic
#pragma once

#include "fft/device.hpp"
#include "pipeline/stream/selection.hpp"

#include <span>

namespace ozma::dispersed {

/// Its calls throw cl::Error.
class DeviceArena {
public:
    /// It has `size` values, which are 0 once the queue is done.
    DeviceArena(const fft::Device& device, const fft::Queue& queue, std::size_t size);

    /// The macros' definitions.
    [[nodiscard]] std::string macros() const;
    /// A kernel whose ARENA is set.
    [[nodiscard]] cl::Kernel kernel(const cl::Program& program, const char* name) const;

    /// Queues a copy of a whole buffer to the arena's start, and returns its event.
    [[nodiscard]] cl::Event copy_to_start(const fft::Queue& queue, const cl::Buffer& values) const;
    /// It waits for the queue.
    void upload(const fft::Queue& queue, std::size_t first, std::span<const float> values) const;
    /// As Queue::download().
    void download(const fft::Queue& queue, std::size_t first, std::span<float> values, bool blocks) const;

private:
    template <typename Visit>
    void for_each_page(IndexRange part, Visit visit) const;

    std::size_t page_size_;
    std::vector<cl::Buffer> pages_;
};

} // namespace ozma::dispersed
