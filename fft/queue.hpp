// The one launcher of kernels.
#pragma once

#include "fft/opencl.hpp"

#include <functional>
#include <string>
#include <vector>

namespace ozma::fft {

class Device;

/// Is shown each command once that is queued, with the name of its kernel, or "upload" or "download".
using CommandWatcher = std::function<void(const cl::Event&, std::string name)>;

/// A command queue that keeps its launches within the device's limits, and slices them if the device has a Pacer.
class Queue : public cl::CommandQueue {
public:
    /// `device` must outlive the queue. A queue of the library's caller has none, and launches as it is told to.
    Queue(cl::CommandQueue queue, const Device* device = nullptr)
        : cl::CommandQueue(std::move(queue)), device_(device) {}

    /// Null for a queue of the library's caller.
    [[nodiscard]] const Device* device() const { return device_; }

    /// Throws cl::Error if the device cannot run the kernel in groups of this size.
    void launch(const cl::Kernel& kernel, const cl::NDRange& items, const cl::NDRange& group = cl::NullRange) const;
    /// Copies to or from `offset` bytes into the buffer. Unless `blocks`, the host's memory is in use until the queue
    /// is done.
    void upload(const cl::Buffer& buffer, std::size_t offset, std::size_t bytes, const void* from, bool blocks) const;
    void download(const cl::Buffer& buffer, std::size_t offset, std::size_t bytes, void* to, bool blocks) const;
    /// Drivers may spin in a call that blocks. So before one, a guest's queue sleeps here until its work is done.
    void wait_idle() const;

private:
    friend class Sequence;

    [[nodiscard]] bool is_watched() const;
    template <typename Enqueue>
    void transfer(const char* name, bool blocks, Enqueue enqueue) const;

    const Device* device_;
};

/// Launches that run one after another.
class Sequence {
public:
    /// On a queue that keeps the order itself.
    explicit Sequence(Queue queue) : queue_(std::move(queue)) {}
    /// The first launch waits for `events`. If `linked`, each has an event, which the next waits for: that serves an
    /// out-of-order queue and gives last_event(), but takes the host longer.
    Sequence(Queue queue, std::vector<cl::Event> events, bool linked)
        : queue_(std::move(queue)), waits_(std::move(events)), linked_(linked) {}

    void launch(const cl::Kernel& kernel, std::size_t groups, std::size_t group_items);

    /// False if launches are sliced, since those of one queue are then enough to keep the device busy.
    [[nodiscard]] bool can_fork() const;
    /// Sequences that start after this one's launches so far, and run side by side. Their `queues` are made if they are
    /// missing, and can be kept for the next time.
    [[nodiscard]] std::vector<Sequence> fork(std::vector<Queue>& queues, std::size_t count);
    /// Goes on when all these have ended.
    void join(const std::vector<Sequence>& forks);

    [[nodiscard]] const cl::Event& last_event() const { return waits_.at(0); }

private:
    Queue queue_;
    std::vector<cl::Event> waits_;
    bool linked_ = false;
};

} // namespace ozma::fft
