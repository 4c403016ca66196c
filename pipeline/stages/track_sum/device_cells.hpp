// What the parts of a PowerWindow on a device share.
#pragma once

#include "pipeline/compute/buffers.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"

#include <bit>
#include <mutex>

namespace ozma::drift {

/// The window's cells, [line][pitch], where a line is chirp * rows + row. All work on them goes through one queue.
struct DeviceCells {
    fft::Device& device;
    const TrackPlan& plan;
    cl::Program program;
    fft::Queue queue;
    std::size_t pitch;
    cl::Buffer buffer;
    Columns window{};
    std::mutex mutex{}; ///< guards the queue, and kernels' arguments

    /// A column as kernels count it. One below the window wraps round, and so lies beyond it.
    [[nodiscard]] cl_uint index_of(Column column) const { return as_uint(column - window.first); }

    /// Sets the four arguments that the kernels which move, read or edit cells begin with, and then the others.
    template <typename... Others>
    void set_arguments(cl::Kernel& kernel, const Others&... others) const {
        fft::set_arguments(kernel, 0, buffer, cl_ulong{pitch}, as_uint(window.size()), as_uint(plan.rows), others...);
    }

    /// Calls `enqueue` while no other thread uses the queue, and then sleeps until that work is done.
    template <typename Enqueue>
    void run(Enqueue enqueue) {
        std::unique_lock lock(mutex);
        enqueue();
        const cl::Event done = fft::mark(queue);
        lock.unlock();
        fft::sleep_until(done);
    }
};

/// A TwinBuffer on the cells' queue that grows as it must. What it held is then lost.
template <typename T>
class GrowingBuffer {
public:
    TwinBuffer<T>& with_room(const DeviceCells& cells, std::size_t count) {
        constexpr std::size_t fewest = 16384; // pinning has a high fixed cost
        if (!buffer_ || buffer_->on_host().size() < count)
            buffer_.emplace(cells.device, cells.queue, std::bit_ceil(std::max(count, fewest)));
        return *buffer_;
    }

private:
    std::optional<TwinBuffer<T>> buffer_;
};

} // namespace ozma::drift
