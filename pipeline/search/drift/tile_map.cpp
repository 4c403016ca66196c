#include "pipeline/search/drift/tile_map.hpp"

#include <set>

namespace ozma::drift {

TileMap::TileMap(const TrackPlan& plan, const StreamPlan& stream)
    : plan_(plan), stream_(stream), pieces_(stream.axes.lanes().size()),
      order_(stream.tiling, [this](const Tile& tile) {
          return TileOrder::Key(time_segments_of(tile).first, static_cast<std::size_t>(end_of(tile.lanes)));
      }) {
    for (const ColumnLayout::Piece& piece : plan.layout.pieces())
        if (const std::optional<std::size_t> lane = stream.axes.lane_like(plan.axes.lane_of(piece.subband)))
            pieces_[*lane].push_back(piece);
}

Column TileMap::end_of(IndexRange lanes) const {
    Column end = 0;
    for (std::size_t lane = lanes.first; lane < lanes.end; ++lane)
        for (const ColumnLayout::Piece& piece : pieces_[lane])
            end = std::max(end, piece.columns.end);
    return end;
}

const std::vector<TileMap::Groups>& TileMap::groups() const {
    std::call_once(once_, [this] {
        groups_.assign(plan_.time_segments.size(), {});
        for (std::uint64_t index = 0; index < stream_.tiling.tiles(); ++index) {
            const Tile tile = stream_.tiling.tile_at(index);
            for (IndexRange left = time_segments_of(tile); left.size() > 0; ++left.first) {
                Group& group = groups_[left.first][tile.lanes.first];
                group.lanes = tile.lanes;
                group.tiles.push_back(index);
            }
        }
    });
    return groups_;
}

std::vector<Column> TileMap::borders() const {
    std::set<Column> borders;
    for (const Groups& of_time_segment : groups())
        for (const auto& [lane, group] : of_time_segment)
            if (const Column end = end_of(group.lanes); end > 0 && end < plan_.layout.pieces().back().columns.end)
                borders.insert(end);
    return {borders.begin(), borders.end()};
}

// A tile that lies in no time segment goes with the one before, so that each lane's tiles are summed in order.
IndexRange TileMap::time_segments_of(const Tile& tile) const {
    const TilePiece& piece = tile.pieces.front();
    const auto time_segment_at = [&](std::uint64_t sample) {
        const std::uint64_t row =
            (plan_.axes.runs()[piece.run].first_spectrum + sample / plan_.axes.fft_size()) / plan_.row_spectra;
        const auto after = std::ranges::upper_bound(plan_.time_segments, row, {}, &IndexRange::first);
        return std::max<std::size_t>(static_cast<std::size_t>(after - plan_.time_segments.begin()), 1) - 1;
    };
    return {time_segment_at(piece.offset), time_segment_at(piece.offset + piece.samples - 1) + 1};
}

std::vector<RowBatch::Channel> TileMap::channels_of(std::size_t lane, Columns columns) const {
    std::vector<RowBatch::Channel> channels;
    for (const ColumnLayout::Piece& piece : pieces_[lane])
        if (const Columns part = piece.columns.within(columns); !part.empty())
            channels.push_back({piece.subband % stream_.axes.recording().group_channels, piece.origin, part});
    return channels;
}

std::vector<std::uint64_t> TileMap::tiles_for(std::size_t time_segment, Columns columns) const {
    std::vector<std::uint64_t> tiles;
    for (const auto& [first_lane, group] : groups()[time_segment]) {
        bool wanted = false;
        for (std::size_t lane = first_lane; lane < group.lanes.end && !wanted; ++lane)
            wanted = !channels_of(lane, columns).empty();
        if (wanted)
            tiles.insert(tiles.end(), group.tiles.begin(), group.tiles.end());
    }
    std::ranges::sort(tiles);
    return tiles;
}

} // namespace ozma::drift
