// What becomes of a crossing: a fitted track, a verdict against its surroundings, and a shadow.
#pragma once

#include "pipeline/search/drift/cutout.hpp"

namespace ozma::drift {

struct Signal {
    Track track;
    Sum sum;
    std::optional<double> kurtosis; ///< spectral kurtosis along the track; empty with too few rows
    bool unsteady = false;          ///< that is higher than noise or a steady signal gives
    bool wide = false;
    double half_width = 0; ///< the columns to each side in which no other signal can be told from it
    SignalModel shadow;
};

struct Verdict {
    std::optional<Signal> signal;
    bool is_broad = false; ///< it is significant, but no higher than its surroundings
};

Track track_of(const TrackPlan& plan, const TrackCrossing& crossing);

/// Fits the track near a crossing. It is a signal if it is significant, and stands above its surroundings.
/// `powers` is [row]: how many went into each cell along it.
Verdict examine(PowerWindow& power_window, const TrackPlan& plan, const TrackCrossing& crossing,
                std::span<const float> powers);

} // namespace ozma::drift
