#pragma once

#include "pipeline/search/stream_plan.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"
#include "pipeline/stream/tile_order.hpp"

namespace ozma::drift {

/// Where the stream's tiles lie on the drift search's grid.
class TileMap {
public:
    /// Keeps references to its arguments.
    TileMap(const TrackPlan& plan, const StreamPlan& stream);

    /// The columns at which one tile's lanes end and another's begin, rising.
    [[nodiscard]] std::vector<Column> borders() const;
    [[nodiscard]] std::vector<RowBatch::Channel> channels_of(std::size_t lane, Columns columns) const;
    /// The tiles that fill these columns of a time segment.
    [[nodiscard]] std::vector<std::uint64_t> tiles_for(std::size_t time_segment, Columns columns) const;
    /// As Search::tiles_near. Most of these tiles are ones that the part reads for its tracks anyway.
    [[nodiscard]] std::vector<std::uint64_t> tiles_near(Part part) const { return order_.tiles_of(part); }

private:
    // The tiles of some lanes in one time segment.
    struct Group {
        IndexRange lanes;
        std::vector<std::uint64_t> tiles;
    };
    using Groups = std::map<std::size_t, Group>; // by their first lane

    [[nodiscard]] const std::vector<Groups>& groups() const; // [time segment], made when first needed
    [[nodiscard]] IndexRange time_segments_of(const Tile& tile) const;
    [[nodiscard]] Column end_of(IndexRange lanes) const;

    const TrackPlan& plan_;
    const StreamPlan& stream_;
    std::vector<std::vector<ColumnLayout::Piece>> pieces_; // [lane of the stream]
    TileOrder order_;
    mutable std::once_flag once_;
    mutable std::vector<Groups> groups_;
};

} // namespace ozma::drift
