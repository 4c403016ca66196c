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

ProgressDisplay::ProgressDisplay(std::uint64_t total_bytes)
    : total_bytes_(to_double(total_bytes)), on_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressDisplay::update(double share) {
    using namespace std::chrono_literals;
    const Clock::time_point now = Clock::now();
    if (share == 0) {
        start_ = last_shown_ = now;
        first_share_.reset();
        return;
    }
    if (!first_share_) { // which is far from 0 after a checkpoint
        first_share_ = share;
        start_ = now;
    }
    // A log gets its lines less often as the job goes on.
    const Clock::duration interval = on_terminal_ ? 100ms : std::clamp<Clock::duration>((now - start_) / 4, 2s, 60s);
    const double done = share - *first_share_;
    if (now - last_shown_ < interval || done <= 0)
        return;
    last_shown_ = now;

    const double elapsed_s = std::chrono::duration<double>(now - start_).count();
    const std::string rate = total_bytes_ > 0 ? with_prefix(done * total_bytes_ / elapsed_s, "B/s", 3) + ", " : "";
    const std::string status =
        fmt::format("{:3.0f}%, {}{} left", 100 * share, rate, clock_text(elapsed_s * (1 - share) / done));
    if (!on_terminal_)
        return print_message(status);
    constexpr std::size_t width = 30;
    const std::string filled(static_cast<std::size_t>(share * width), '#');
    std::fputs(fmt::format("\r[{:.<{}}] {}\033[K", filled, width, status).c_str(), stderr);
    bar_shown_ = true;
}

Observer ProgressDisplay::observer(bool quiet) {
    Observer observer;
    observer.warning = [this](const std::string& text) {
        clear();
        print_message("warning: " + text);
    };
    if (!quiet) {
        observer.notice = [this](const std::string& text) {
            clear();
            print_message(text);
        };
        observer.progress = [this](double share) { update(share); };
    }
    return observer;
}

void ProgressDisplay::clear() {
    if (bar_shown_)
        std::fputs("\r\033[K", stderr);
    bar_shown_ = false;
}

} // namespace ozma
