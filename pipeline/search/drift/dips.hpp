// Single powers scatter too widely to place a step or a notch in the band, so the level of one spectrum of voltages
// errs high beside it, for a block or two. That leaves a dip in the cells, in which a weak signal would be lost.
//
//     level of one spectrum      ________________________
//                               /            |                     Signals only add power, so a dip that lasts is
//     true level     __________/_ _ _dip_ _ _|                     the band's own, and is divided out.
#pragma once

#include "pipeline/core/thread_team.hpp"
#include "pipeline/search/drift/coverage.hpp"

namespace ozma::drift {

/// Levels the dips in these columns, from which no signal may have been removed yet.
void level_dips(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage, Columns columns,
                ThreadTeam& team);

} // namespace ozma::drift
