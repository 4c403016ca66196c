#pragma once

#include "fft/guest.hpp"

#include <vector>

namespace ozma::fft {

/// Launches that run one after another. The queue must outlive this.
class Sequence {
public:
    /// On a queue that keeps the order itself.
    explicit Sequence(const cl::CommandQueue& queue) : queue_(queue) {}

    /// The first launch waits for `events`. If `linked`, each has an event, which the next waits for: that serves an
    /// out-of-order queue and gives last_event(), but takes the host longer.
    Sequence(const cl::CommandQueue& queue, std::vector<cl::Event> events, bool linked)
        : queue_(queue), waits_(std::move(events)), linked_(linked) {}

    void launch(const cl::Kernel& kernel, std::size_t groups, std::size_t group_items) {
        if (is_guest() && !linked_ && waits_.empty())
            return fft::launch(queue_, kernel, groups * group_items, group_items);
        cl::Event event;
        queue_.enqueueNDRangeKernel(kernel, cl::NullRange, groups * group_items, group_items, &waits_,
                                    linked_ ? &event : nullptr);
        waits_.assign(linked_ ? 1 : 0, event);
    }

    [[nodiscard]] const cl::Event& last_event() const { return waits_.at(0); }

private:
    const cl::CommandQueue& queue_;
    std::vector<cl::Event> waits_;
    bool linked_ = false;
};

} // namespace ozma::fft
