// A hump is a motionless signal that is far wider than a track, but too narrow for the level of one spectrum to follow.
// Every track on it crosses the threshold, and the tree reports only the best of each group of starts, so a hump hides
// the weak signals that ride on it. Over all the time it can be measured finely, and divided out.
#pragma once

#include "pipeline/core/thread_team.hpp"
#include "pipeline/search/drift/coverage.hpp"
#include "pipeline/search/drift/lasting_level.hpp"

#include <set>

namespace ozma::drift {

class Humps {
public:
    /// Keeps references to its arguments.
    Humps(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage, ThreadTeam& team);

    /// Notes a track that is significant, but no higher than its surroundings.
    void note(Track track);
    /// Divides out what lies along the tracks that were noted, once for any column. Returns the columns that changed.
    std::vector<Columns> level();

private:
    [[nodiscard]] std::size_t piece_of(Column tile) const;
    [[nodiscard]] std::vector<float> levels_of(Column tile, const LastingLevel& lasting) const;

    PowerWindow& power_window_;
    const TrackPlan& plan_;
    const Coverage& coverage_;
    ThreadTeam& team_;
    std::size_t block_columns_;
    // Columns go in fixed tiles, each measured by itself, so that the order of the work does not matter.
    std::size_t tile_columns_;
    std::set<Column> noted_; // tiles' first columns
    std::vector<Column> waiting_;
};

} // namespace ozma::drift
