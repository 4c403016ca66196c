// Decides whether a crossing of the Taylor tree is a signal, and measures it.
#pragma once

#include "pipeline/core/thread_team.hpp"
#include "pipeline/search/drift/coverage.hpp"
#include "pipeline/search/drift/measure.hpp"

namespace ozma::drift {

Track track_of(const TrackPlan& plan, const TrackCrossing& crossing);

class Examiner {
public:
    /// Keeps references to its arguments.
    Examiner(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage, ThreadTeam& team)
        : power_window_(power_window), plan_(plan), coverage_(coverage), team_(team), rooms_(team.size()) {}

    /// [crossing].
    std::vector<Verdict> examine(std::span<const TrackCrossing> crossings);

private:
    struct Trial;

    // One thread's memory for cutouts. Mapping that anew for each would take longer than examining it.
    struct Room {
        std::vector<float> batch;
        std::vector<float> again;
    };

    void fit(std::span<Trial> trials, Room& room);
    void compare_with_sides(std::span<Trial> trials);
    void measure_all(std::span<Trial* const> trials, Room& room);

    PowerWindow& power_window_;
    const TrackPlan& plan_;
    const Coverage& coverage_;
    ThreadTeam& team_;
    std::vector<Room> rooms_; // [member of the team]
};

} // namespace ozma::drift
