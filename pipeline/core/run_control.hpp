// Pausing and cancelling a run from another thread.
#pragma once

#include <atomic>
#include <exception>
#include <stop_token>
#include <utility>

namespace ozma {

/// Unwinds a run whose caller has asked it to stop.
struct Stopped : std::exception {
    [[nodiscard]] const char* what() const noexcept override { return "the run was cancelled"; }
};

/// Governs the thread that holds a Scope of it, and the threads that run_in_order() starts from there.
/// Other runs in the process are not affected.
class RunControl {
public:
    class Scope {
    public:
        explicit Scope(const RunControl* control) : outer_(std::exchange(current_, control)) {}
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope() { current_ = outer_; }

    private:
        const RunControl* outer_;
    };

    explicit RunControl(std::stop_token stop = {}) : stop_(std::move(stop)) {}

    void set_paused(bool paused) {
        paused_ = paused;
        paused_.notify_all();
    }

    /// The one that governs this thread, or null.
    static const RunControl* current() { return current_; }

    /// Called between tasks. Waits while this thread's run is paused, and throws Stopped once it is cancelled.
    static void check_in() {
        if (current_ == nullptr)
            return;
        current_->paused_.wait(true);
        if (current_->stop_.stop_requested())
            throw Stopped();
    }

private:
    static inline thread_local const RunControl* current_ = nullptr;

    std::stop_token stop_;
    std::atomic<bool> paused_ = false;
};

} // namespace ozma
