#pragma once

#include "pipeline/search/drift/coverage.hpp"
#include "pipeline/search/drift/examine.hpp"

namespace ozma::drift {

/// The part of a window that is searched.
struct Sweep {
    Columns starts;
    /// The next sweep starts here, if there is one. It sees further, so doubtful tracks from here on are left to it.
    std::optional<Column> next_first;
    std::size_t threads = 1;
    /// Hears of each crossing before any signal is taken out, and by how much its sum is over the threshold.
    std::function<void(const TrackCrossing&, double)> crossed;
};

/// Hands each signal to `take` once. Returns false if it gave up on some because there were ever more.
///
/// Every track that crosses a strong signal crosses the threshold too, and hides weaker ones that start beside it. So
/// signals are taken out of the window, strongest first, and the tracks that they touched are searched again.
bool pick_signals(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage, const Sweep& sweep,
                  const std::function<void(const Signal&)>& take);

} // namespace ozma::drift
