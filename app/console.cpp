#include "app/console.hpp"

#include "pipeline/core/number.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

namespace ozma {
namespace {

std::string clock_text(double seconds) {
    const long whole = std::lround(seconds);
    return whole >= 3600 ? fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60)
                         : fmt::format("{}:{:02}", whole / 60, whole % 60);
}

} // namespace

std::string printable(std::string text) {
    std::ranges::replace_if(
        text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
    return text;
}

void print_message(const std::string& message) {
    std::fputs(("ozma: " + printable(message) + "\n").c_str(), stderr);
}

ProgressDisplay::ProgressDisplay() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressDisplay::update(double fraction) {
    using namespace std::chrono_literals;
    const Clock::time_point now = Clock::now();
    if (fraction == 0) {
        start_ = last_shown_ = now;
        first_fraction_.reset();
        return;
    }
    if (!first_fraction_) { // which is far from 0 after a checkpoint
        first_fraction_ = fraction;
        start_ = now;
    }
    // A log gets its lines less often as the job goes on.
    const Clock::duration interval = on_terminal_ ? 100ms : std::clamp<Clock::duration>((now - start_) / 4, 2s, 60s);
    const double done = fraction - *first_fraction_;
    if (now - last_shown_ < interval || done <= 0)
        return;
    last_shown_ = now;

    const double elapsed_s = std::chrono::duration<double>(now - start_).count();
    const std::string rate = total_bytes_ > 0 ? with_prefix(done * total_bytes_ / elapsed_s, "B/s", 3) + ", " : "";
    const std::string status =
        fmt::format("{:3.0f}%, {}{} left", 100 * fraction, rate, clock_text(elapsed_s * (1 - fraction) / done));
    if (!on_terminal_)
        return print_message(status);
    constexpr std::size_t width = 30;
    const std::string filled(static_cast<std::size_t>(fraction * width), '#');
    std::fputs(fmt::format("\r[{:.<{}}] {}\033[K", filled, width, status).c_str(), stderr);
    bar_shown_ = true;
}

Observer ProgressDisplay::observer(bool quiet) {
    Observer observer;
    observer.total_bytes = [this](std::uint64_t bytes) { total_bytes_ = to_double(bytes); };
    observer.warning = [this](const std::string& text) {
        clear();
        print_message("warning: " + text);
    };
    if (!quiet) {
        observer.notice = [this](const std::string& text) {
            clear();
            print_message(text);
        };
        observer.progress = [this](double fraction) { update(fraction); };
    }
    return observer;
}

void ProgressDisplay::clear() {
    if (bar_shown_)
        std::fputs("\r\033[K", stderr);
    bar_shown_ = false;
}

} // namespace ozma
