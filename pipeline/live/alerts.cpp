#include "pipeline/live/alerts.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/input/file.hpp"
#include "pipeline/output/columns.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

namespace ozma::live {
namespace {

constexpr std::size_t most_running = 8;
constexpr std::size_t most_waiting = 10000;

bool is_program(const std::filesystem::path& path) {
    std::error_code ignored;
    return is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

} // namespace

std::string candidate_json(std::size_t number, std::span<const std::string> cells,
                           const std::filesystem::path& samples) {
    using Json = nlohmann::ordered_json;
    Json row{{"number", number}};
    for (const Column& column : candidate_columns()) {
        const std::string& cell = cells[static_cast<std::size_t>(&column - candidate_columns().data())];
        if (std::holds_alternative<Column::Text>(column.value))
            row[std::string(column.name)] = cell;
        else if (std::holds_alternative<Column::Count>(column.value))
            row[std::string(column.name)] = to_number<std::uint64_t>(cell).value();
        else
            row[std::string(column.name)] = to_number<double>(cell) ? Json(to_number<double>(cell).value()) : Json();
    }
    row["samples"] = samples.empty() ? Json() : Json(samples.string());
    return row.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::filesystem::path AlertProgram::find(const std::string& name) {
    const char* const folders = std::getenv("PATH");
    if (name.find('/') == std::string::npos && folders != nullptr)
        for (const std::string_view folder : split(folders, ':'))
            if (const std::filesystem::path path = std::filesystem::path(folder) / name; is_program(path))
                return absolute(path);
    if (is_program(name))
        return std::filesystem::absolute(name);
    throw InputError(fmt::format("--on-candidate: '{:.200}' {}", name,
                                 is_there(name) ? "is not a program that may be run; try chmod +x"
                                                : "is not found. No shell reads it, so put arguments into a script"));
}

void AlertProgram::add(std::string json, const Observer& observer) {
    if (waiting_.size() < most_waiting)
        waiting_.push_back(std::move(json));
    else
        observer.warning(fmt::format("{} candidates wait for {}, so it is not run for further ones", most_waiting,
                                     program_.string()));
    attend(observer);
}

// The candidate is in a file, so a program that does not read it blocks nothing. The program has a process group of its
// own, so that Ctrl-C does not cut it short.
void AlertProgram::start(const std::string& json) {
    const FileHandle input(fdopen(memfd_create("candidate", MFD_CLOEXEC), "w+b"));
    if (!input || pwrite(fileno(input.get()), json.data(), json.size(), 0) != std::ssize(json))
        throw std::system_error(errno, std::generic_category());
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, fileno(input.get()), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    std::string name = program_;
    const std::array<char*, 2> arguments{name.data(), nullptr};
    pid_t child = 0;
    const int error = posix_spawn(&child, name.c_str(), &files, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0)
        throw std::system_error(error, std::generic_category(),
                                error == ENOEXEC ? "a script must start with a line such as #!/bin/sh"
                                                 : "it does not start");
    running_.push_back(child);
}

bool AlertProgram::attend(const Observer& observer) {
    std::erase_if(running_, [&](pid_t child) {
        int status = 0;
        const pid_t ended = waitpid(child, &status, WNOHANG);
        if (ended == child && status != 0)
            observer.warning(WIFEXITED(status)
                                 ? fmt::format("{} ended with status {}", program_.string(), WEXITSTATUS(status))
                                 : fmt::format("{} was ended by signal {}", program_.string(), WTERMSIG(status)));
        return ended != 0;
    });
    for (; !waiting_.empty() && running_.size() < most_running; waiting_.pop_front())
        try {
            start(waiting_.front());
        } catch (const std::system_error& error) {
            observer.warning(program_.string() + ": " + error.what());
        }
    return !running_.empty();
}

// The time counts from the last start, so that a long queue of quick programs is seen through.
void AlertProgram::finish(std::chrono::seconds patience, const Observer& observer) {
    using Clock = std::chrono::steady_clock;
    Clock::time_point deadline = Clock::now() + patience;
    for (std::size_t waiting = waiting_.size(); attend(observer); waiting = waiting_.size()) {
        if (waiting_.size() < waiting)
            deadline = Clock::now() + patience;
        if (Clock::now() > deadline)
            return observer.warning(fmt::format("{} is left running for {}, and was not started for {} more",
                                                program_.string(), counted(running_.size(), "candidate"),
                                                waiting_.size()));
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
}

} // namespace ozma::live
