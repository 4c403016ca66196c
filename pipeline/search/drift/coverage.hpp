#pragma once

#include "pipeline/search/drift/findings.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"
#include "pipeline/stream/consumer.hpp"

#include <map>

namespace ozma::drift {

/// What some neighbouring columns of stored spectra lost, summed over their values.
struct Loss {
    float dead = 0;
    float lowered = 0;
};

/// A batch that has gone into the window, and what was learned of its noise.
struct FilledBatch {
    /// `block` holds the batch's frames.
    FilledBatch(const TrackPlan& plan, RowBatch its_batch, std::vector<float> its_loudness, const Block& block);

    RowBatch batch;
    std::vector<float> loudness;        ///< [row][channel]
    std::vector<float> scatter_weights; ///< [row]: the usual variance of stored spectra over the row's own
    std::vector<Loss> losses;           ///< [group of columns] from the channel's first wanted one; empty if none
};

/// How many powers went into the cells of one time segment's window, and what they are worth. Lost frames and silent
/// polarizations add none, and rows that are louder than their neighbours in time have less weight.
class Coverage {
public:
    Coverage(const TrackPlan& plan, std::size_t time_segment) : plan_(plan), time_segment_(time_segment) {}

    void add(const FilledBatch& filled);
    /// Gives the rows their weights. Call it after the last add(), before anything below.
    void weigh();
    /// Forgets the pieces that end at or before `column`.
    void drop_before(Column column);

    /// [row], for the cells along a track. It is made in `room` if the track leaves its piece.
    [[nodiscard]] std::span<const RowNoise> along(Track track, std::vector<RowNoise>& room) const;
    /// [row], for the cells of a piece; empty if it has none.
    [[nodiscard]] std::span<const RowNoise> rows_of(std::size_t piece) const;
    /// The count of powers in one column of a piece, summed over all rows.
    [[nodiscard]] double total(std::size_t piece) const;
    /// The lowest of those totals that is not 0, if there is one.
    [[nodiscard]] std::optional<double> least_total() const;

    /// Enters in the findings what the wanted ones of these columns lost.
    void account(Columns columns, DriftFindings& findings) const;

private:
    struct PieceRows {
        std::vector<RowNoise> rows;
        std::vector<float> loudness;        // [row]
        std::vector<float> scatter_weights; // [row]
        std::vector<Loss> losses;           // [group of columns] from the piece's first; empty if none
        double total = 0;                   // the powers in one column, once they are weighed
        std::optional<double> lowered;      // the powers that loud rows lost, once they are weighed
    };

    [[nodiscard]] double spectra_of(const ColumnLayout::Piece& piece) const;

    const TrackPlan& plan_;
    std::size_t time_segment_;
    std::map<std::size_t, PieceRows> pieces_;
};

/// The findings' losses, with the whole job's amount of data and what the selection masks of that.
DataShare share_of(const TrackPlan& plan, const Selection& selection, const DriftFindings& findings);

/// The wanted frequencies of each piece, less those that were unsearched for most of its time.
std::vector<Interval> searched_bands_hz(const TrackPlan& plan, const DriftFindings& findings);

} // namespace ozma::drift
