#pragma once

#include "pipeline/core/run_control.hpp"

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace ozma {

/// Threads that stay, for work that comes in hundreds of short bursts. Starting them anew would take as long as a
/// burst.
class ThreadTeam {
public:
    /// Does one task. `member` is below size(), and no two threads have the same one.
    using Work = std::function<void(std::size_t task, std::size_t member)>;

    /// The thread that calls run_all() counts as one. The others start when they are first needed.
    explicit ThreadTeam(std::size_t size) : size_(size) {}

    [[nodiscard]] std::size_t size() const { return size_; }
    /// Does tasks 0 to `tasks` - 1, in any order. The first exception stops all and is rethrown.
    void run_all(std::size_t tasks, const Work& work);

private:
    /// Does tasks until none is left to begin. It holds the lock only between them.
    void take_tasks(std::unique_lock<std::mutex>& lock, std::size_t member);

    std::size_t size_;
    std::mutex mutex_;
    std::condition_variable_any has_tasks_;
    std::condition_variable is_done_;
    const Work* work_ = nullptr;
    const RunControl* control_ = nullptr;
    std::size_t tasks_ = 0;
    std::size_t begun_ = 0;
    std::size_t running_ = 0;
    std::exception_ptr failure_;
    std::vector<std::jthread> others_; // last, so that they end before what they use
};

} // namespace ozma
