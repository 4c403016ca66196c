#include "pipeline/core/timings.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>
#include <utility>

namespace ozma {
namespace {

struct Account {
    std::atomic<bool> is_open = false;
    std::thread::id main_thread;
    std::mutex mutex;
    std::vector<StageTimes> stages;

    StageTimes& times_of(std::string_view stage) {
        const auto found = std::ranges::find(stages, stage, &StageTimes::stage);
        return found != stages.end() ? *found : stages.emplace_back(StageTimes{std::string(stage)});
    }
};

Account& account() {
    static Account only;
    return only;
}

// What one thread is doing, and since when.
struct Activity {
    std::string_view stage;
    std::chrono::steady_clock::time_point since;
};

Activity& activity() {
    thread_local Activity own;
    return own;
}

// Returns the stage that ends. An empty one is not counted.
std::string_view change_stage(std::string_view next) {
    if (!are_timings_on())
        return {};
    const auto now = std::chrono::steady_clock::now();
    const Activity ended = std::exchange(activity(), {next, now});
    const std::lock_guard lock(account().mutex);
    if (!ended.stage.empty()) {
        StageTimes& times = account().times_of(ended.stage);
        (std::this_thread::get_id() == account().main_thread ? times.main_thread_s : times.other_threads_s) +=
            std::chrono::duration<double>(now - ended.since).count();
    }
    return ended.stage;
}

} // namespace

void start_timings() {
    const std::lock_guard lock(account().mutex);
    account().stages.clear();
    account().main_thread = std::this_thread::get_id();
    account().is_open = true;
}

bool are_timings_on() {
    return account().is_open;
}

std::vector<StageTimes> timings() {
    const std::lock_guard lock(account().mutex);
    return account().stages;
}

void add_device_time(std::string_view stage, const std::string& command, double seconds) {
    const std::lock_guard lock(account().mutex);
    account().times_of(stage).device_s[command] += seconds;
}

Timed::Timed(std::string_view stage) : outer_(change_stage(stage)) {}

Timed::~Timed() {
    change_stage(outer_);
}

std::string_view Timed::current_stage() {
    return activity().stage.empty() ? "other" : activity().stage;
}

} // namespace ozma
