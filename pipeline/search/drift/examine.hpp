// Decides whether a crossing of the Taylor tree is a signal, and measures it.
#pragma once

#include "pipeline/search/drift/coverage.hpp"
#include "pipeline/search/drift/cutout.hpp"

namespace ozma::drift {

struct Signal {
    Track track;
    PowerSum sum;
    std::optional<double> kurtosis; ///< spectral kurtosis along the track; empty with too few rows
    bool unsteady = false;          ///< the kurtosis is higher than noise or a steady signal gives
    std::optional<double> width;    ///< in columns, if the signal is wide
    double half_width = 0;          ///< columns to each side within which no other signal can be resolved
    SignalModel model;
};

struct Verdict {
    std::optional<Signal> signal;
    bool is_broad = false; ///< the track is significant, but no higher than its surroundings
};

Track track_of(const TrackPlan& plan, const TrackCrossing& crossing);

/// [crossing]. Each step fetches what it needs for all of them at once.
std::vector<Verdict> examine(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage,
                             std::span<const TrackCrossing> crossings);

/// Models the signal that lies within `half_width` columns of a track, from a cutout of one chirp's powers.
SignalModel model_signal(const TrackPlan& plan, const Cutout& cutout, Track track, double cell, double half_width,
                         std::size_t chirp);

} // namespace ozma::drift
