#include "pipeline/storage/interrupts.hpp"

#include <csignal>
#include <list>
#include <thread>

namespace ozma {
namespace {

struct Registry {
    std::recursive_mutex mutex;
    std::list<const Leftover*> newest_first;
};

// Never destroyed, since a signal may come while the program exits.
Registry& registry() {
    static Registry& shared = *new Registry;
    return shared;
}

void remove_quietly(const std::filesystem::path& path) {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
}

void await_signal(sigset_t signals) {
    int number = 0;
    sigwait(&signals, &number);
    const auto held = hold_interrupts();
    for (const Leftover* leftover : registry().newest_first)
        remove_quietly(leftover->path());
    std::signal(number, SIG_DFL); // an OpenCL driver may have set a handler
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(number);
}

} // namespace

void clean_up_on_interrupts() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : {SIGINT, SIGTERM, SIGHUP})
        if (struct sigaction action{};
            sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) // as under nohup
            sigaddset(&signals, number);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::thread(await_signal, signals).detach();
}

std::unique_lock<std::recursive_mutex> hold_interrupts() {
    return std::unique_lock(registry().mutex);
}

Leftover::Leftover(std::filesystem::path path) : path_(std::move(path)) {
    const auto held = hold_interrupts();
    registry().newest_first.push_front(this);
}

Leftover::~Leftover() {
    const auto held = hold_interrupts();
    remove_quietly(path_);
    registry().newest_first.remove(this);
}

} // namespace ozma
