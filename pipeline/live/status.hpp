// status.json: how a watch is doing, for people and their monitors, and what --resume goes on from.
#pragma once

#include "pipeline/input/live/live_input.hpp"
#include "pipeline/live/known_signals.hpp"

namespace ozma::live {

/// Of one search in segments of one length.
struct SearchStatus {
    std::string name;
    double searched_s = 0;
    double skipped_s = 0;
    double load = 0; ///< the time that it has lately taken, over the time that it has searched
};

/// Counts are of all runs in the folder, and times are seconds from `start`.
struct Status {
    UtcTime start;
    bool is_running = true;
    std::string device{};
    double end_s = 0;      ///< of the samples that have arrived
    double received_s = 0; ///< with those that were lost
    double lost_s = 0;
    StreamFaults faults{};
    std::size_t candidates = 0;
    std::vector<SearchStatus> searches{};
    std::vector<std::string> warnings{};  ///< the latest
    std::vector<LastingSignal> lasting{}; ///< that are not to be listed again

    /// Throws InputError.
    static Status read(const std::filesystem::path& path);
    [[nodiscard]] std::string json() const;
    void add(const StreamFaults& more);
    /// Such as "2 packets lost, 1 late"; empty if there were no faults.
    [[nodiscard]] std::string faults_text() const;
};

} // namespace ozma::live
