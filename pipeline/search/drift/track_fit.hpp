// Fits a straight track to the cells of a cutout.
#pragma once

#include "pipeline/stages/track_sum/cutout.hpp"

namespace ozma::drift {

struct Fit {
    Track track;
    double width = 1; ///< in columns
    PowerSum sum;
};

/// Runs a Climb from `track`, along tracks of this width.
Fit hill_climb(const TrackPlan& plan, const Cutout& cutout, Track track, double width, double cell, double coarsest,
               double finest);

/// Halves or doubles the width while that raises the S/N. A signal in stored spectra may be wider than its smear, or,
/// if it is synthetic, have none.
Fit fit_width(const TrackPlan& plan, const Cutout& cutout, Fit fit, bool may_move = true);

/// The best track one bin wide among the cells that `box` columns around a track cover, in stored spectra.
/// Each round tries a grid of 7 starts by 7 ends, scoring the highest cell near the track in each row, then halves it.
Fit fit_unsmeared(const TrackPlan& plan, const Cutout& cutout, Track track, std::size_t box);

} // namespace ozma::drift
