#pragma once

#include "pipeline/core/observer.hpp"

#include <chrono>
#include <map>
#include <mutex>
#include <vector>

namespace ozma::live {

/// Lets threads share an observer, and keeps a trouble that lasts for weeks from filling a log: warnings that differ
/// only in their numbers are passed on once in ten minutes.
class RareWarnings {
public:
    /// Keeps a reference to the observer.
    explicit RareWarnings(const Observer& observer);

    [[nodiscard]] const Observer& observer() const { return own_; }
    /// The last of each kind in the past day, with its time.
    [[nodiscard]] std::vector<std::string> latest() const;

private:
    using Clock = std::chrono::steady_clock;

    struct Said {
        Clock::time_point time;
        std::string text;
    };

    mutable std::mutex mutex_;
    std::map<std::string, Said> said_; // by the text without its numbers
    Observer own_;
};

} // namespace ozma::live
