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
    Shadow shadow;
};

Track track_of(const Plan& plan, const Crossing& crossing);

/// Fits the track near a crossing. Empty unless it is significant, and stands above both of its sides.
/// `powers` is [row]: how many went into each cell along it.
std::optional<Signal> examine(Plane& plane, const Plan& plan, const Crossing& crossing, std::span<const float> powers);

} // namespace ozma::drift
