// Tells other programs of candidates, as JSON.
#pragma once

#include "pipeline/core/observer.hpp"

#include <sys/types.h>

#include <chrono>
#include <deque>
#include <filesystem>
#include <span>
#include <vector>

namespace ozma::live {

/// One line, with its line break. `cells` are those of candidate_columns(), and `samples` may be empty.
std::string candidate_json(std::size_t number, std::span<const std::string> cells,
                           const std::filesystem::path& samples);

/// Runs a user's program once for each candidate, a few at a time, and never waits for one. The program has no
/// arguments, and its standard output goes to standard error.
class AlertProgram {
public:
    /// Throws InputError unless the name is that of a program: a path, or else a name on $PATH.
    static std::filesystem::path find(const std::string& name);

    explicit AlertProgram(std::filesystem::path program) : program_(std::move(program)) {}

    void add(std::string json, const Observer& observer);
    /// Notes those that have ended, and starts those that wait. Returns whether any is still running.
    bool attend(const Observer& observer);
    /// Gives the last ones some time, and then leaves them running.
    void finish(std::chrono::seconds patience, const Observer& observer);

private:
    void start(const std::string& json);

    std::filesystem::path program_;
    std::deque<std::string> waiting_;
    std::vector<pid_t> running_;
};

} // namespace ozma::live
