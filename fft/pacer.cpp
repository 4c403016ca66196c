// A long launch freezes a desktop, so the Pacer runs each launch as slices, with global offsets:
//
//       launch   |------------- work-groups -------------|
//       slices   |-|------|--------|--------|--------|---|    each about slice_s, once the kernel has been timed
//
// A kernel's speed is not known in advance. Its first slice is small, and profiling events tell how long slices took. A
// slice that ran over shrinks the next ones to fit at once. Otherwise slices grow up to eightfold each time, or by a
// tenth once the kernel has badly overrun. Only a few slices are queued at a time, and the calling thread sleeps until
// there is room. Short launches are not timed one by one: they are counted with the next timed one.
#include "fft/pacer.hpp"

#include "fft/transform.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace ozma::fft {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr double slices_waiting = 3;               // enough for the device not to idle while this thread sleeps
constexpr std::size_t most_launches_waiting = 256; // a driver spins when its own queue is full
constexpr double least_nap_s = 1e-3;
constexpr double first_items_per_unit = 2048;

// What is known of one kernel's speed.
struct Pace {
    cl::Kernel kernel;        // held, so that the driver cannot reuse its handle
    double most_items = 0;    // work-items in a slice
    double item_s = 0;        // seconds a work-item; 0 until the kernel has been timed
    bool has_overrun = false; // its cost may depend on its arguments, so slices grow slowly from then on
    std::size_t untimed = 0;  // launches since the last timed one
};

// A launch that is timed, and the untimed ones before it.
struct Slice {
    cl::Event event;
    Pace* pace = nullptr;
    double items = 0;
    bool was_cut = false;
    double expected_s = 0; // of all these launches
    std::size_t launches = 0;
};

} // namespace

class Pacer::Slices {
public:
    Slices(double slice_s, std::function<void()> before_slice)
        : slice_s_(slice_s), before_slice_(std::move(before_slice)) {}

    void launch(const cl::CommandQueue& queue, const cl::Kernel& kernel, cl::NDRange items, const cl::NDRange& group,
                const Watcher& watch) {
        const std::size_t along = items.dimensions() - 1;
        const std::size_t length = items[along];
        // Slices are whole work-groups. If the driver chooses their size, the step must leave it a good choice.
        const std::size_t step =
            group.dimensions() > 0 ? group[along] : (along == 0 ? std::min<std::size_t>(256, length) : 1);
        double step_items = static_cast<double>(step) / static_cast<double>(length);
        for (std::size_t dimension = 0; dimension < items.dimensions(); ++dimension)
            step_items *= static_cast<double>(items[dimension]);

        cl::NDRange offset = items;
        std::fill_n(offset.get(), offset.dimensions(), 0);
        for (std::size_t& first = offset.get()[along]; first < length; first += items[along]) {
            before_slice_();
            const std::lock_guard lock(mutex_);
            make_room();
            Pace& pace = pace_of(queue, kernel);
            const std::size_t left = divide_up(length - first, step);
            const auto most = static_cast<std::size_t>(std::max(pace.most_items / step_items, 1.0));
            const std::size_t steps = divide_up(left, divide_up(left, most));
            items.get()[along] = std::min(steps * step, length - first);

            const double count = static_cast<double>(steps) * step_items;
            next_.expected_s += pace.item_s > 0 ? count * pace.item_s : slices_waiting * slice_s_;
            const bool timed = ++next_.launches >= most_launches_waiting / 4 || next_.expected_s > slice_s_ / 2 ||
                               steps < left || ++pace.untimed > 16;
            queue.enqueueNDRangeKernel(kernel, offset, items, group, nullptr, timed || watch ? &next_.event : nullptr);
            if (watch)
                watch(next_.event);
            if (timed) {
                queue.flush();
                pace.untimed = 0;
                std::tie(next_.pace, next_.items, next_.was_cut) = std::tuple(&pace, count, steps < left);
                waiting_.push_back(std::exchange(next_, {}));
            }
        }
    }

    SliceTimes times() {
        const std::lock_guard lock(mutex_);
        return {{seconds_.begin(), seconds_.end()},
                Seconds(last_ - first_).count(),
                static_cast<double>(last_cpu_ - first_cpu_) / CLOCKS_PER_SEC};
    }

private:
    Pace& pace_of(const cl::CommandQueue& queue, const cl::Kernel& kernel) {
        const auto [entry, is_new] = paces_.try_emplace(kernel());
        if (is_new)
            entry->second = {kernel, first_items_per_unit *
                                         queue.getInfo<CL_QUEUE_DEVICE>().getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>()};
        return entry->second;
    }

    void make_room() {
        const auto is_full = [&] {
            double seconds = 0;
            std::size_t launches = 0;
            for (const Slice& slice : waiting_)
                std::tie(seconds, launches) = std::pair(seconds + slice.expected_s, launches + slice.launches);
            return seconds >= slices_waiting * slice_s_ || launches >= most_launches_waiting;
        };
        while (!waiting_.empty() && (is_full() || is_done(waiting_.front())))
            retire_oldest();
    }

    static bool is_done(const Slice& slice) {
        return slice.event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() <= CL_COMPLETE;
    }

    void retire_oldest() {
        const Slice slice = std::move(waiting_.front());
        waiting_.pop_front();
        // The device stays busy for as long as the later slices take, so there is no need to wake sooner.
        double later_s = 0;
        for (const Slice& later : waiting_)
            later_s += later.pace->item_s * later.items;
        while (later_s > least_nap_s && !is_done(slice))
            std::this_thread::sleep_for(Seconds(std::min(later_s / 2, slice_s_)));
        sleep_until(slice.event);
        const cl_ulong start = slice.event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
        const cl_ulong end = slice.event.getProfilingInfo<CL_PROFILING_COMMAND_END>();
        learn(slice, 1e-9 * static_cast<double>(std::max(end, start + 1) - start));
    }

    void learn(const Slice& slice, double seconds) {
        Pace& pace = *slice.pace;
        pace.item_s = seconds / slice.items;
        const double fitting = slice_s_ / pace.item_s;
        if (seconds > slice_s_) {
            pace.most_items = std::min(pace.most_items, fitting);
            pace.has_overrun = pace.has_overrun || seconds > 1.5 * slice_s_;
        } else if (slice.was_cut) {
            pace.most_items = std::clamp(fitting, pace.most_items, pace.most_items * (pace.has_overrun ? 1.1 : 8));
        }

        std::tie(last_, last_cpu_) = std::pair(Clock::now(), std::clock());
        if (first_ == Clock::time_point{})
            std::tie(first_, first_cpu_) = std::pair(last_, last_cpu_);
        if (seconds >= 1e-3)
            seconds_.push_back(static_cast<float>(seconds));
        if (seconds_.size() > 4096)
            seconds_.pop_front();
    }

    double slice_s_;
    std::function<void()> before_slice_;
    std::mutex mutex_;
    std::map<cl_kernel, Pace> paces_;
    std::deque<Slice> waiting_;
    Slice next_;
    std::deque<float> seconds_;
    Clock::time_point first_;
    Clock::time_point last_;
    std::clock_t first_cpu_ = 0;
    std::clock_t last_cpu_ = 0;
};

Pacer::Pacer(double slice_s, std::function<void()> before_slice)
    : slices_(std::make_unique<Slices>(slice_s, std::move(before_slice))) {}

Pacer::~Pacer() = default;

void Pacer::launch(const cl::CommandQueue& queue, const cl::Kernel& kernel, const cl::NDRange& items,
                   const cl::NDRange& group, const Watcher& watch) {
    slices_->launch(queue, kernel, items, group, watch);
}

SliceTimes Pacer::times() const {
    return slices_->times();
}

} // namespace ozma::fft
