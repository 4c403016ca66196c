#include "fft/pinned_memory.hpp"

#include <algorithm>

namespace ozma::fft {

PinnedMemory::PinnedMemory(const cl::CommandQueue& queue, std::size_t bytes)
    : queue_(queue), buffer_(queue.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes),
      bytes_(static_cast<std::byte*>(queue.enqueueMapBuffer(buffer_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes)),
             bytes) {}

// Through the C calls, which do not throw on a device that has failed.
PinnedMemory::~PinnedMemory() {
    clEnqueueUnmapMemObject(queue_(), buffer_(), bytes_.data(), 0, nullptr, nullptr);
    clFinish(queue_());
}

void PinnedStock::start_keeping() {
    const std::lock_guard lock(mutex_);
    keeps_ = true;
}

// Memory of a new size takes the place of as much that is idle.
std::unique_ptr<PinnedMemory> PinnedStock::take(const cl::CommandQueue& queue, std::size_t bytes) {
    std::unique_lock lock(mutex_);
    const auto size_of = [](const std::unique_ptr<PinnedMemory>& one) { return one->bytes().size(); };
    if (const auto same = std::ranges::find(idle_, bytes, size_of); same != idle_.end()) {
        std::unique_ptr<PinnedMemory> memory = std::move(*same);
        idle_.erase(same);
        return memory;
    }
    for (std::size_t freed = 0; freed < bytes && !idle_.empty(); idle_.pop_front())
        freed += size_of(idle_.front());
    lock.unlock();
    return std::make_unique<PinnedMemory>(queue, bytes);
}

void PinnedStock::give_back(std::unique_ptr<PinnedMemory> memory) noexcept {
    if (const std::lock_guard lock(mutex_); keeps_)
        idle_.push_back(std::move(memory));
}

} // namespace ozma::fft
