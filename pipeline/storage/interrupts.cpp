#include "pipeline/storage/interrupts.hpp"

#include <chrono>
#include <csignal>
#include <optional>
#include <thread>

namespace ozma {
namespace {

using Clock = std::chrono::steady_clock;

struct Registry {
    std::recursive_mutex mutex;
    std::list<std::function<void()>> newest_first;
    Clock::time_point catch_until = Clock::time_point::min();
    bool catches_all = false;
    std::optional<Clock::time_point> caught_at;
};

// Made by clean_up_on_interrupts(), before there are threads, so a library's caller has none. Never destroyed, since a
// signal may come while the program exits.
Registry*& registry() {
    static Registry* shared = nullptr;
    return shared;
}

// timeout(1) signals both a program and its group, so a repeat at once is the same request.
bool is_caught(int number) {
    const auto held = hold_interrupts();
    Registry& all = *registry();
    const Clock::time_point now = Clock::now();
    if ((number != SIGINT && !all.catches_all) || now >= all.catch_until)
        return false;
    if (all.caught_at)
        return all.catches_all && now < *all.caught_at + std::chrono::milliseconds(100);
    all.caught_at = now;
    return true;
}

void await_signal(sigset_t signals) {
    int number = 0;
    do
        sigwait(&signals, &number);
    while (is_caught(number));
    const auto held = hold_interrupts();
    for (const std::function<void()>& action : registry()->newest_first)
        action();
    std::signal(number, SIG_DFL); // an OpenCL driver may have set a handler
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(number);
}

} // namespace

void clean_up_on_interrupts() {
    registry() = new Registry;
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : {SIGINT, SIGTERM, SIGHUP})
        if (struct sigaction action{};
            sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) // as under nohup
            sigaddset(&signals, number);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::thread(await_signal, signals).detach();
}

bool are_interrupts_handled() {
    return registry() != nullptr;
}

std::unique_lock<std::recursive_mutex> hold_interrupts() {
    return are_interrupts_handled() ? std::unique_lock(registry()->mutex) : std::unique_lock<std::recursive_mutex>();
}

OnInterrupt::OnInterrupt(std::function<void()> action) {
    if (const auto held = hold_interrupts())
        place_ = registry()->newest_first.insert(registry()->newest_first.begin(), std::move(action));
}

OnInterrupt::~OnInterrupt() {
    if (const auto held = hold_interrupts())
        registry()->newest_first.erase(place_);
}

Leftover::Leftover(std::filesystem::path path) : path_(std::move(path)), on_interrupt_([this] { remove(); }) {}

void Leftover::remove() const {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
}

CaughtCtrlC::CaughtCtrlC(Signals signals) {
    const auto held = hold_interrupts();
    registry()->catches_all = signals == Signals::all;
    registry()->catch_until = Clock::time_point::max();
    registry()->caught_at.reset();
}

// Ctrl-C also stops the program that feeds a pipe, and the pipe's end may be noticed before the signal is.
CaughtCtrlC::~CaughtCtrlC() {
    const auto held = hold_interrupts();
    registry()->catch_until = Clock::now() + std::chrono::milliseconds(500);
}

bool CaughtCtrlC::has_come() {
    const auto held = hold_interrupts();
    return held && registry()->caught_at;
}

} // namespace ozma
