#include "pipeline/core/thread_team.hpp"

namespace ozma {

void ThreadTeam::run_all(std::size_t tasks, const Work& work) {
    while (others_.size() + 1 < std::min(size_, tasks))
        others_.emplace_back([this, member = others_.size() + 1](const std::stop_token& stop) {
            std::unique_lock lock(mutex_);
            while (has_tasks_.wait(lock, stop, [this] { return begun_ < tasks_; }))
                take_tasks(lock, member);
        });
    std::unique_lock lock(mutex_);
    work_ = &work;
    control_ = RunControl::current();
    tasks_ = tasks;
    begun_ = 0;
    if (tasks > 1)
        has_tasks_.notify_all();
    take_tasks(lock, 0);
    is_done_.wait(lock, [this] { return running_ == 0; });
    if (failure_)
        std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadTeam::take_tasks(std::unique_lock<std::mutex>& lock, std::size_t member) {
    const RunControl::Scope scope(control_);
    ++running_;
    while (begun_ < tasks_) {
        const std::size_t task = begun_++;
        lock.unlock();
        try {
            RunControl::check_in();
            (*work_)(task, member);
            lock.lock();
        } catch (...) {
            lock.lock();
            failure_ = failure_ ? failure_ : std::current_exception();
            begun_ = tasks_;
        }
    }
    if (--running_ == 0)
        is_done_.notify_one();
}

} // namespace ozma
