#pragma once

#include "pipeline/core/number.hpp"
#include "pipeline/setiathome/prefilter_kernels.hpp"
#include "pipeline/setiathome/progress.hpp"

namespace ozma::multibeam {

/// A queue that adds up the device's time by stage.
class TimedQueue {
public:
    explicit TimedQueue(const fft::Device& device) : queue_(device.make_queue(CL_QUEUE_PROFILING_ENABLE)) {}

    [[nodiscard]] const fft::Queue& get() const { return queue_; }

    template <typename... Arguments>
    void launch(const SizedKernel& sized, std::size_t groups, const Arguments&... arguments) {
        cl::Kernel kernel = sized.kernel; // a handle to the same kernel that is not const
        fft::set_arguments(kernel, 0, arguments...);
        fft::Sequence(queue_).launch(kernel, groups, sized.group_items);
    }

    /// Counts the time since the previous mark towards `stage`. The first mark only starts the clock.
    void mark(Stage stage) {
        marks_.emplace_back(stage, cl::Event());
        queue_.enqueueMarkerWithWaitList(nullptr, &marks_.back().second);
    }

    void finish(StageTimes& times) {
        fft::sleep_until_done(queue_);
        const auto nanoseconds = [&](std::size_t index) {
            return marks_[index].second.getProfilingInfo<CL_PROFILING_COMMAND_END>();
        };
        for (std::size_t index = 1; index < marks_.size(); ++index) {
            times.add(marks_[index].first,
                      1e-9 * to_double(std::max(nanoseconds(index), nanoseconds(index - 1)) - nanoseconds(index - 1)));
        }
        marks_.clear();
    }

private:
    fft::Queue queue_;
    std::vector<std::pair<Stage, cl::Event>> marks_;
};

} // namespace ozma::multibeam
