#pragma once

#include "pipeline/core/run_control.hpp"
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace ozma {

struct Parallelism {
    std::size_t threads = 1;
    std::size_t lookahead = 1; ///< tasks that may be begun but not yet taken, which bounds the memory for results
    /// If set, it stands in for `lookahead`: how many results must have been taken before a task may begin.
    std::function<std::uint64_t(std::uint64_t task)> taken_before{};
};

namespace detail {

template <typename Outcome>
class OrderedResults {
public:
    OrderedResults(std::uint64_t tasks, const Parallelism& parallelism) : tasks_(tasks), parallelism_(parallelism) {}

    std::optional<std::uint64_t> claim() {
        RunControl::check_in();
        std::unique_lock lock(mutex_);
        room_.wait(lock, [&] { return failure_ || claimed_ == tasks_ || may_begin(claimed_); });
        return failure_ || claimed_ == tasks_ ? std::nullopt : std::optional(claimed_++);
    }

    void deliver(std::uint64_t task, Outcome result) {
        const std::lock_guard lock(mutex_);
        results_.emplace(task, std::move(result));
        ready_.notify_one();
    }

    Outcome take() {
        std::unique_lock lock(mutex_);
        ready_.wait(lock, [&] { return failure_ || results_.contains(taken_); });
        if (failure_)
            std::rethrow_exception(failure_);
        room_.notify_all();
        return std::move(results_.extract(taken_++).mapped());
    }

    void stop() {
        const std::lock_guard lock(mutex_);
        tasks_ = claimed_;
        room_.notify_all();
    }

    void fail(const std::exception_ptr& failure) {
        const std::lock_guard lock(mutex_);
        if (!failure_)
            failure_ = failure;
        room_.notify_all();
        ready_.notify_all();
    }

private:
    [[nodiscard]] bool may_begin(std::uint64_t task) const {
        return parallelism_.taken_before ? taken_ >= parallelism_.taken_before(task)
                                         : task < taken_ + parallelism_.lookahead;
    }

    std::uint64_t tasks_;
    const Parallelism& parallelism_;
    std::uint64_t claimed_ = 0;
    std::uint64_t taken_ = 0;
    std::map<std::uint64_t, Outcome> results_;
    std::exception_ptr failure_;
    std::mutex mutex_;
    std::condition_variable room_;
    std::condition_variable ready_;
};

} // namespace detail

/// Runs tasks 0 to `tasks` - 1 on several threads, and hands their results to `take` in order, on this thread.
/// Each thread calls `make_worker()` once, then `worker(task)`. The first exception stops all and is rethrown.
/// If `take` returns a bool, false ends the run early.
template <typename MakeWorker, typename Take>
void run_in_order(std::uint64_t tasks, const Parallelism& parallelism, MakeWorker make_worker, Take take) {
    using Outcome = decltype(make_worker()(tasks));
    detail::OrderedResults<Outcome> results(tasks, parallelism);
    const auto work = [&, control = RunControl::current()] {
        const RunControl::Scope scope(control);
        try {
            auto worker = make_worker();
            while (const std::optional<std::uint64_t> task = results.claim())
                results.deliver(*task, worker(*task));
        } catch (...) {
            results.fail(std::current_exception());
        }
    };

    std::vector<std::jthread> threads;
    try {
        while (threads.size() < std::min<std::uint64_t>(parallelism.threads, tasks))
            threads.emplace_back(work);
        bool going = true;
        for (std::uint64_t task = 0; task < tasks && going; ++task)
            if constexpr (std::is_same_v<decltype(take(results.take())), bool>)
                going = take(results.take());
            else
                take(results.take());
        results.stop();
    } catch (...) {
        results.fail(std::current_exception());
        throw;
    }
}

/// Calls `work(task)` for tasks 0 to `tasks` - 1 on several threads, in any order.
template <typename Work>
void run_all(std::size_t tasks, std::size_t threads, Work work) {
    if (threads == 1 || tasks == 1) {
        for (std::size_t task = 0; task < tasks; ++task) {
            RunControl::check_in();
            work(task);
        }
        return;
    }
    const auto worker = [&](std::uint64_t task) {
        work(task);
        return true;
    };
    run_in_order(
        tasks, {threads, tasks}, [&] { return worker; }, [](bool going) { return going; });
}

} // namespace ozma
