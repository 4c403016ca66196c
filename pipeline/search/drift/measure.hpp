// Measures a track that may be a signal: refines the fit, takes a wide signal's drift from its edges, measures the
// spectral kurtosis, and builds the signal model.
#pragma once

#include "pipeline/search/drift/surroundings.hpp"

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

/// Gives the cells to `surroundings` cells on each side of a track. They last until its next call.
using CutAround = std::function<Cutout(Track)>;

/// `cutout` lies around the detected track.
Verdict measure(const TrackPlan& plan, std::size_t chirp, const Cutout& cutout, const Sides& sides,
                const Detection& detection, const CutAround& cut_around);

/// Models the signal that lies within `half_width` columns of a track, from a cutout of one chirp's powers.
SignalModel model_signal(const TrackPlan& plan, const Cutout& cutout, Track track, double cell, double half_width,
                         std::size_t chirp);

} // namespace ozma::drift
