#include "app/boinc/client.hpp"

#include "app/console.hpp"
#include "fft/card.hpp"
#include "fft/device.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/storage/interrupts.hpp"

#include <boinc/boinc_api.h>
#include <boinc/boinc_opencl.h>

#include <atomic>
#include <fstream>

namespace ozma::boinc {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 100ms;
constexpr auto most_wait_to_quit = 5s; // the client would wait for a minute
constexpr int busy_wait_s = 300;
// After so many in a row FFTW takes over, long before the client would give the task up.
constexpr std::size_t most_busy_starts = 24;
constexpr const char* busy_starts_name = "busy-starts";

struct Requests {
    std::atomic<bool> checkpoint = false;
    std::atomic<bool> ending = false;
    RunControl control;
};

Requests& requests() {
    static Requests shared;
    return shared;
}

// Whatever is under way may be cut off, since files appear whole or not at all.
[[noreturn]] void leave_for_now(bool saves) {
    requests().checkpoint = saves;
    requests().control.set_paused(false);
    for (auto waited = 0ms; requests().checkpoint && waited < most_wait_to_quit; waited += poll_interval)
        std::this_thread::sleep_for(poll_interval);
    requests().control.set_paused(true);
    std::this_thread::sleep_for(poll_interval); // for the device's last slices
    while (requests().ending)                   // the task is as good as done
        std::this_thread::sleep_for(poll_interval);
    const auto held = hold_interrupts();
    print_message("stopping, as the client asks");
    std::_Exit(0);
}

// The library's own way is to stop one thread in a signal handler, wherever that may be in a driver.
void obey_client() {
    for (bool suspended = false;; std::this_thread::sleep_for(poll_interval)) {
        BOINC_STATUS status{};
        boinc_get_status(&status);
        if (status.quit_request != 0 || status.abort_request != 0 || status.no_heartbeat != 0)
            leave_for_now(status.abort_request == 0);
        if (suspended != (status.suspended != 0)) {
            requests().control.set_paused(suspended = !suspended);
            print_message(suspended ? "suspended" : "running again");
        }
    }
}

std::size_t busy_starts() {
    std::error_code error;
    const std::uintmax_t marks = std::filesystem::file_size(busy_starts_name, error);
    return error ? 0 : marks;
}

std::optional<std::size_t> index_of_assigned_gpu() {
    cl_device_id id = nullptr;
    cl_platform_id platform = nullptr;
    if (list_devices().empty() || boinc_get_opencl_ids(&id, &platform) != 0)
        return std::nullopt;
    const std::vector<cl::Device> devices = fft::find_devices();
    const cl::Device assigned(id, true);
    const auto found =
        std::ranges::find_if(devices, [&](const cl::Device& device) { return fft::is_same_card(device, assigned); });
    return found == devices.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - devices.begin()));
}

} // namespace

bool is_client_there() {
    return is_there(INIT_DATA_FILE);
}

void start() {
    BOINC_OPTIONS options{};
    boinc_options_defaults(options);
    options.direct_process_action = 0;
    options.normal_thread_priority = 1; // a starved feeder leaves the GPU idle, and the client sets the process's
    if (const int error = boinc_init_options(&options); error != 0)
        throw std::runtime_error("BOINC's library does not start: error " + std::to_string(error));
    APP_INIT_DATA data;
    boinc_get_init_data(data);
    // Nothing is written outside the task's folder and its project's.
    const std::filesystem::path project = data.project_dir[0] != '\0' ? data.project_dir : ".";
    setenv("OZMA_CACHE_DIR", absolute(project / "ozma-cache").c_str(), 0);
    setenv("TMPDIR", std::filesystem::current_path().c_str(), 1);
    std::thread(obey_client).detach();
}

const RunControl& control() {
    return requests().control;
}

std::filesystem::path resolve(const std::filesystem::path& name) {
    if (name.has_parent_path() || name.string().starts_with('.'))
        throw InputError(name, "is no logical name, and under BOINC a task has only its own files");
    std::string physical;
    boinc_resolve_filename_s(name.c_str(), physical);
    return physical;
}

void take_assignment(ExecutionOptions& execution, const Observer& observer) {
    APP_INIT_DATA data;
    boinc_get_init_data(data);
    execution.threads = execution.threads.value_or(static_cast<std::size_t>(std::clamp(data.ncpus, 1.0, 1024.0)));
    execution.waits_for_device = busy_starts() < most_busy_starts;
    if (data.gpu_type[0] == '\0') {
        if (execution.device.kind == DeviceChoice::Kind::automatic)
            execution.device.kind = DeviceChoice::Kind::cpu;
        return;
    }
    if (execution.device.kind == DeviceChoice::Kind::cpu)
        return;
    execution.device.index = index_of_assigned_gpu();
    execution.device.kind = execution.device.index ? DeviceChoice::Kind::opencl : DeviceChoice::Kind::cpu;
    if (!execution.device.index && execution.waits_for_device)
        try_later("the GPU that the client assigned is not to be found");
    if (!execution.device.index)
        observer.warning("the GPU that the client assigned is not to be found, so FFTW does the work");
}

void keep_checkpoints(CheckpointSettings& settings) {
    settings.folder = ".";
    settings.resume = true;
    settings.is_due = [] { return boinc_time_to_checkpoint() != 0 || requests().checkpoint; };
    settings.saved = [] {
        boinc_checkpoint_completed();
        std::remove(busy_starts_name);
        requests().checkpoint = false;
    };
}

void report_progress(double fraction) {
    boinc_fraction_done(fraction);
}

void try_later(const std::string& reason) {
    requests().ending = true;
    print_message(reason + "; trying again later");
    std::ofstream(busy_starts_name, std::ios::app) << '.';
    boinc_temporary_exit(busy_wait_s, reason.c_str());
    std::_Exit(0);
}

void finish(int status) {
    requests().ending = true;
    boinc_finish(status);
    std::_Exit(status);
}

} // namespace ozma::boinc
