#pragma once

#include "pipeline/search/drift/coverage.hpp"
#include "pipeline/search/drift/examine.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

/// The part of a window that is searched.
struct Sweep {
    Columns starts;
    /// Where the next sweep starts, if there is one. That sweep sees further, so it gets the doubtful tracks from here
    /// on.
    std::optional<Column> next_first;
    /// Called for each crossing before any signal is removed, with the amount by which it exceeds the threshold.
    std::function<void(const TrackCrossing&, double)> crossed;
};

/// Calls `take` once for each signal. Returns false if the band is so crowded that it gave up on the weakest.
bool pick_signals(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage, ThreadTeam& team,
                  const Sweep& sweep, const std::function<void(const Signal&)>& take);

} // namespace ozma::drift
