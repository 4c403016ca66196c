#include "fft/queue.hpp"

#include "fft/device.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace ozma::fft {

template <typename Enqueue, typename Name>
void Queue::watched(Enqueue enqueue, Name name) const {
    if (device_ == nullptr || !device_->watcher()) {
        enqueue(nullptr);
        return;
    }
    cl::Event event;
    enqueue(&event);
    device_->watcher()(event, name());
}

void Queue::launch(const cl::Kernel& kernel, const cl::NDRange& items, const cl::NDRange& group) const {
    std::size_t group_items = 1;
    for (std::size_t dimension = 0; dimension < group.dimensions(); ++dimension)
        group_items *= group[dimension];
    if (device_ != nullptr && !device_->can_launch(kernel, group_items))
        throw cl::Error(CL_INVALID_WORK_GROUP_SIZE, "a launch beyond the device's work-group size or local memory");
    if (Pacer* const pacer = device_ != nullptr ? device_->pacer() : nullptr)
        pacer->launch(*this, kernel, items, group);
    else
        watched([&](cl::Event* event) { enqueueNDRangeKernel(kernel, cl::NullRange, items, group, nullptr, event); },
                [&] { return kernel.getInfo<CL_KERNEL_FUNCTION_NAME>(); });
}

void Queue::upload(const cl::Buffer& buffer, std::size_t offset, std::size_t bytes, const void* from,
                   bool blocks) const {
    if (blocks)
        wait_idle();
    watched(
        [&](cl::Event* event) {
            enqueueWriteBuffer(buffer, blocks ? CL_TRUE : CL_FALSE, offset, bytes, from, nullptr, event);
        },
        [] { return "upload"; });
}

void Queue::download(const cl::Buffer& buffer, std::size_t offset, std::size_t bytes, void* to, bool blocks) const {
    if (blocks)
        wait_idle();
    watched(
        [&](cl::Event* event) {
            enqueueReadBuffer(buffer, blocks ? CL_TRUE : CL_FALSE, offset, bytes, to, nullptr, event);
        },
        [] { return "download"; });
}

// Waking costs a guest more than oversleeping does, so its naps grow faster than sleep_until()'s.
void Queue::wait_idle() const {
    using namespace std::chrono_literals;
    if (device_ == nullptr || device_->pacer() == nullptr)
        return;
    const cl::Event done = mark(*this);
    for (auto nap = 100us; done.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_COMPLETE;
         nap = std::min(2 * nap, 4000us))
        std::this_thread::sleep_for(nap);
    sleep_until(done);
}

void Sequence::launch(const cl::Kernel& kernel, std::size_t groups, std::size_t group_items) {
    if (!linked_ && waits_.empty())
        return queue_.launch(kernel, groups * group_items, group_items);
    cl::Event event;
    queue_.enqueueNDRangeKernel(kernel, cl::NullRange, groups * group_items, group_items, &waits_,
                                linked_ ? &event : nullptr);
    waits_.assign(linked_ ? 1 : 0, event);
}

} // namespace ozma::fft
