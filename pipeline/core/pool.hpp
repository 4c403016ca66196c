#pragma once

#include "pipeline/core/timings.hpp"

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace ozma {

/// Costly things, such as a device's buffers, that threads borrow in turn. Each is made when it is first needed.
template <typename Thing>
class Pool {
public:
    /// `waiting`, a literal, names the time that threads wait for one.
    Pool(std::size_t most, std::string_view waiting, std::function<std::unique_ptr<Thing>()> make)
        : unmade_(most), waiting_(waiting), make_(std::move(make)) {}

    /// If `work` throws, its thing is dropped.
    template <typename Work>
    void lend(Work work) try {
        std::unique_ptr<Thing> thing = take();
        work(*thing);
        const std::lock_guard lock(mutex_);
        idle_.push_back(std::move(thing));
        has_one_.notify_one();
    } catch (...) {
        const std::lock_guard lock(mutex_);
        ++unmade_;
        has_one_.notify_one();
        throw;
    }

private:
    std::unique_ptr<Thing> take() {
        const Timed timed(waiting_);
        std::unique_lock lock(mutex_);
        has_one_.wait(lock, [&] { return !idle_.empty() || unmade_ > 0; });
        if (idle_.empty()) {
            --unmade_;
            lock.unlock();
            return make_();
        }
        std::unique_ptr<Thing> thing = std::move(idle_.back());
        idle_.pop_back();
        return thing;
    }

    std::size_t unmade_;
    std::string_view waiting_;
    std::function<std::unique_ptr<Thing>()> make_;
    std::mutex mutex_;
    std::condition_variable has_one_;
    std::vector<std::unique_ptr<Thing>> idle_;
};

} // namespace ozma
