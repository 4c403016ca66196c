#pragma once

#include "pipeline/core/names.hpp"
#include "pipeline/core/observer.hpp"
#include "pipeline/core/quantity.hpp"

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace ozma {

/// With control characters, which a file's name or header may hold, masked.
std::string printable(std::string text);

/// One printable line on standard error.
void print_message(const std::string& message);

/// Shows how far a job is, on standard error: a bar on a terminal, and now and then a plain line in a log.
class ProgressDisplay {
public:
    ProgressDisplay();
    ProgressDisplay(const ProgressDisplay&) = delete;
    ProgressDisplay& operator=(const ProgressDisplay&) = delete;
    ~ProgressDisplay() { clear(); }

    /// A fraction of 0 starts the clock.
    void update(double fraction);
    /// Takes the bar away, so that other text can be printed.
    void clear();
    /// Prints around this display, which must outlive it. With `quiet`, it prints only warnings.
    [[nodiscard]] Observer observer(bool quiet);

private:
    using Clock = std::chrono::steady_clock;

    double total_bytes_ = 0;
    bool on_terminal_;
    bool bar_shown_ = false;
    std::optional<double> first_fraction_;
    Clock::time_point start_ = Clock::now();
    Clock::time_point last_shown_ = start_;
};

} // namespace ozma
