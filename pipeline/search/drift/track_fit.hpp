// Fits a straight track to the cells of a cutout.
#pragma once

#include "pipeline/search/drift/cutout.hpp"

namespace ozma::drift {

/// How far one climb may move a track's ends, in cells.
inline constexpr double fit_cells = 6;

struct Fit {
    Track track;
    double width = 1; ///< in columns
    PowerSum sum;
};

/// Moves the ends of a track by ever smaller steps, from `coarsest` to `finest` cells, while that raises its S/N.
Fit hill_climb(const TrackPlan& plan, const Cutout& cutout, Fit fit, double cell, double coarsest, double finest);

/// Halves or doubles the width while that raises the S/N. A signal in stored spectra may be wider than its smear, or,
/// if it is synthetic, have none.
Fit fit_width(const TrackPlan& plan, const Cutout& cutout, Fit fit, bool may_move = true);

/// The best track one bin wide among the cells that `box` columns around a track cover, in stored spectra.
/// Each round tries a grid of 7 starts by 7 ends, scoring the highest cell near the track in each row, then halves it.
Fit fit_unsmeared(const TrackPlan& plan, const Cutout& cutout, Track track, std::size_t box);

} // namespace ozma::drift
