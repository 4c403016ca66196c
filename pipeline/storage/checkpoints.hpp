#pragma once

#include "pipeline/core/observer.hpp"
#include "pipeline/storage/archive.hpp"
#include "pipeline/storage/state.hpp"
#include "pipeline/stream/part.hpp"

#include <chrono>

namespace ozma {

/// Where and when a job saves its progress.
struct CheckpointSettings {
    std::filesystem::path folder{}; ///< nothing is saved if it is empty
    /// Changes with the job and its input. Called at most once for each part.
    std::function<std::string()> identity{};
    bool resume = false;
    bool shared = false;                ///< several parts use the folder
    std::optional<double> interval_s{}; ///< by default, as often as costs next to nothing
    /// If set, these decide instead: a checkpoint is saved when the first says so, and then the second is called.
    std::function<bool()> is_due{};
    std::function<void()> saved{};
};

/// Removes a folder's checkpoints, once its result is there.
void remove_checkpoints(const std::filesystem::path& folder);

/// The checkpoint of one part of a job.
class Checkpoint {
public:
    using Transfer = std::function<void(State&)>;
    /// Turns what follows the identity in a checkpoint of release 0.1 into today's state.
    using Migration = std::function<void(Archive& released, State& state)>;

    /// Keeps references to the settings and the observer.
    Checkpoint(const CheckpointSettings& settings, Part part, const Observer& observer);

    /// Has `load` read this job's checkpoint, and returns whether there was one to go on from. Warns of one that is
    /// damaged or another job's.
    bool open(const Transfer& load, const Migration& migrate);
    /// A group of the opened checkpoint. Null if it has none of that name, or a checkpoint has been saved since.
    State* group(std::string_view name);

    [[nodiscard]] bool is_due() const;
    /// If that fails, it warns and saves no more.
    void save(const Transfer& all);
    void discard();

private:
    using Clock = std::chrono::steady_clock;

    const std::string& identity();
    void read_file(const Migration& migrate);

    const CheckpointSettings& settings_;
    const Observer& observer_;
    Part part_;
    std::filesystem::path path_;
    std::optional<std::string> identity_;
    bool is_ours_ = false;
    bool can_save_;
    Clock::time_point last_ = Clock::now();
    double last_cost_s_ = 0.05; // a guess, until one has been saved
    std::optional<State> opened_;
};

} // namespace ozma
