#include "fft/queue.hpp"

#include "fft/device.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace ozma::fft {

bool Queue::is_watched() const {
    return device_ != nullptr && device_->watcher();
}

void Queue::launch(const cl::Kernel& kernel, const cl::NDRange& items, const cl::NDRange& group) const {
    std::size_t group_items = 1;
    for (std::size_t dimension = 0; dimension < group.dimensions(); ++dimension)
        group_items *= group[dimension];
    if (device_ != nullptr && !device_->can_launch(kernel, group_items))
        throw cl::Error(CL_INVALID_WORK_GROUP_SIZE, "a launch beyond the device's work-group size or local memory");

    Pacer::Watcher watch;
    if (is_watched())
        watch = [&](const cl::Event& event) { device_->watcher()(event, kernel.getInfo<CL_KERNEL_FUNCTION_NAME>()); };
    if (device_ != nullptr && device_->pacer() != nullptr)
        return device_->pacer()->launch(*this, kernel, items, group, watch);
    cl::Event event;
    enqueueNDRangeKernel(kernel, cl::NullRange, items, group, nullptr, watch ? &event : nullptr);
    if (watch)
        watch(event);
}

// A blocking write may return as soon as the driver has copied the bytes, and Intel's does. Another queue would then
// read the buffer too early. So it is the command's event that is waited for.
template <typename Enqueue>
void Queue::transfer(const char* name, bool blocks, Enqueue enqueue) const {
    if (blocks)
        wait_idle();
    cl::Event event;
    enqueue(blocks ? CL_TRUE : CL_FALSE, blocks || is_watched() ? &event : nullptr);
    if (blocks)
        event.wait();
    if (is_watched())
        device_->watcher()(event, name);
}

void Queue::upload(const cl::Buffer& buffer, std::size_t offset, std::size_t bytes, const void* from,
                   bool blocks) const {
    transfer("upload", blocks, [&](cl_bool blocking, cl::Event* event) {
        enqueueWriteBuffer(buffer, blocking, offset, bytes, from, nullptr, event);
    });
}

void Queue::download(const cl::Buffer& buffer, std::size_t offset, std::size_t bytes, void* to, bool blocks) const {
    transfer("download", blocks, [&](cl_bool blocking, cl::Event* event) {
        enqueueReadBuffer(buffer, blocking, offset, bytes, to, nullptr, event);
    });
}

// Waking costs a guest more than oversleeping does, so its naps grow faster than sleep_until()'s.
void Queue::wait_idle() const {
    using namespace std::chrono_literals;
    if (device_ == nullptr || !device_->is_guest())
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

bool Sequence::can_fork() const {
    return queue_.device_ == nullptr || queue_.device_->pacer() == nullptr;
}

std::vector<Sequence> Sequence::fork(std::vector<Queue>& queues, std::size_t count) {
    const cl_command_queue_properties properties = queue_.getInfo<CL_QUEUE_PROPERTIES>();
    while (queues.size() < count)
        queues.emplace_back(cl::CommandQueue(queue_.getInfo<CL_QUEUE_CONTEXT>(), queue_.getInfo<CL_QUEUE_DEVICE>(),
                                             properties & CL_QUEUE_PROFILING_ENABLE),
                            queue_.device_);
    if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0)
        waits_.push_back(mark(queue_));
    queue_.flush(); // or a wait on another queue might never end

    std::vector<Sequence> forks;
    forks.reserve(count);
    for (std::size_t index = 0; index < count; ++index)
        forks.emplace_back(queues[index], waits_, false);
    return forks;
}

void Sequence::join(const std::vector<Sequence>& forks) {
    std::vector<cl::Event> ends(forks.size());
    std::ranges::transform(forks, ends.begin(), [](const Sequence& fork) { return mark(fork.queue_); });
    cl::Event event;
    queue_.enqueueMarkerWithWaitList(&ends, &event);
    waits_.assign(linked_ ? 1 : 0, event);
}

} // namespace ozma::fft
