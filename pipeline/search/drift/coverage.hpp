#pragma once

#include "pipeline/stages/track_sum/power_window.hpp"

#include <map>

namespace ozma::drift {

/// How many powers went into the cells of a window. Lost frames and silent polarizations add none.
class Coverage {
public:
    explicit Coverage(const TrackPlan& plan) : plan_(plan) {}

    void add(const RowBatch& batch);
    /// Forgets the pieces that end at or before `column`.
    void drop_before(Column column);

    /// The count in each row along a track, or 0 where the track is outside the band.
    [[nodiscard]] std::vector<float> along(Track track) const;
    /// The count in one column of a piece, summed over all rows.
    [[nodiscard]] double total(std::size_t piece) const;
    /// The lowest of those totals that is not 0, if there is one.
    [[nodiscard]] std::optional<double> least_total() const;

private:
    const TrackPlan& plan_;
    std::map<std::size_t, std::vector<float>> powers_; // [piece][row]
};

} // namespace ozma::drift
