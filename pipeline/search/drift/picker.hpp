#pragma once

#include "pipeline/search/drift/examine.hpp"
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

/// The part of a window that is searched.
struct Sweep {
    Columns starts;
    /// Where the next sweep starts, if there is one. That sweep sees further, so it gets the doubtful tracks from here
    /// on.
    std::optional<Column> next_first;
    std::size_t threads = 1;
    /// Called for each crossing before any signal is removed, with the amount by which it exceeds the threshold.
    std::function<void(const TrackCrossing&, double)> crossed;
};

/// Calls `take` once for each signal. Returns false if the band is so crowded that it gave up on the weakest.
bool pick_signals(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage, const Sweep& sweep,
                  const std::function<void(const Signal&)>& take);

} // namespace ozma::drift
