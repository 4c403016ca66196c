// A hump is a motionless signal that is far wider than a track, but too narrow for the level of one spectrum to follow.
// Every track on it crosses the threshold, and the tree reports only the best of each group of starts, so a hump hides
// the weak signals that ride on it. Over all the time it can be measured finely, and divided out.
#pragma once

#include "pipeline/stages/track_sum/power_window.hpp"

#include <set>

namespace ozma::drift {

class Humps {
public:
    /// Keeps references to its arguments.
    Humps(PowerWindow& power_window, const TrackPlan& plan);

    /// Notes a track that is significant, but no higher than its surroundings.
    void note(Track track);
    /// Divides out what lies along the tracks that were noted, once for any column. Returns the columns that changed.
    std::vector<Columns> level();

private:
    [[nodiscard]] std::vector<float> levels_from(Column first) const;
    [[nodiscard]] float block_level(std::span<const float> cells, std::size_t block) const;

    PowerWindow& power_window_;
    const TrackPlan& plan_;
    std::size_t block_columns_;
    // Columns go in fixed tiles, each measured by itself, so that the order of the work does not matter.
    std::size_t tile_columns_;
    std::set<Column> noted_; // tiles' first columns
    std::vector<Column> waiting_;
};

} // namespace ozma::drift
