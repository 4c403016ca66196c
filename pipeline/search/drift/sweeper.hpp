#pragma once

#include "fft/device.hpp"
#include "pipeline/search/drift/candidates.hpp"
#include "pipeline/search/drift/picker.hpp"
#include "pipeline/search/drift/tile_map.hpp"
#include "pipeline/search/planned_search.hpp"
#include "pipeline/stages/track_sum/track_plan.hpp"
#include "pipeline/stream/part.hpp"

#include <deque>

namespace ozma::drift {

/// The columns of one time segment that one part of a job searches. It reports the tracks that start in `own`, and
/// needs the powers in `read` for that.
struct WorkRange {
    /// The columns of all time segments are laid end to end, and cut into parts. Returns a part's ranges from `done`
    /// on.
    static std::vector<WorkRange> of(const TrackPlan& plan, Part part, Column done = 0) {
        const Column width = plan.layout.all().end;
        const IndexRange groups = part.of(plan.time_segments.size() * static_cast<std::size_t>(width / plan.alignment));
        const Columns all{std::max(done, static_cast<Column>(groups.first) * plan.alignment),
                          static_cast<Column>(groups.end) * plan.alignment};
        // Tracks that cross a strong signal beyond the border would pass as signals, unless it is removed here too.
        const Column overlap = 6 * plan.margin;
        std::vector<WorkRange> ranges;
        for (Column origin = round_down(all.first, width); origin < all.end && !all.empty(); origin += width) {
            const Columns own = Columns{all.first - origin, all.end - origin}.within({0, width});
            const Columns starts = Columns{own.first - overlap, own.end + overlap}.within({0, width});
            ranges.push_back({static_cast<std::size_t>(origin / width),
                              own,
                              {starts.first - plan.margin, starts.end + plan.margin}});
        }
        return ranges;
    }

    std::size_t time_segment = 0;
    Columns own;
    Columns read;
};

/// The usual tile shape, changed to hold whole rows. Tiles may be shorter if no other search needs them long.
TileShape tile_shape(const Axes& stream_axes, const Grid& grid, bool may_be_short);

/// The drift search's consumer. It slides a PowerWindow up the band, for one time segment after another. Each position
/// of the window is one Segment for the driver: its new columns are filled from tiles, and then it is searched.
///
///     columns ->   | margin | tracks start here ........... | margin |
///     window 1     [==================================================]
///     window 2                              [ kept ===========|  new  =====================]
///
/// Windows overlap, since a track near a window's end may merely cross a strong signal beyond it. A window ends at a
/// border between tiles' lanes where it can, so that each tile is read once. If one tile's lanes are wider than the
/// window, the host spills the surplus to a temporary file, and a device has the tiles read again.
class Sweeper final : public SearchConsumer {
public:
    /// Keeps references to all but the work.
    Sweeper(const StreamPlan& stream, const TrackPlan& plan, const TileMap& map, Work work);

    [[nodiscard]] Access access() const override;
    void claim_memory(MemoryPlan& memory) override;
    void claim_spare_memory(MemoryPlan& memory, bool keep_time_order) override;
    void start(const Allocation& allocation) override;

    std::optional<Segment> next_segment() override;
    Commit take_tile(Block& block, std::size_t reader) override;
    void end_segment() override;
    void store_segment(State& state) override;

    /// The window's width in columns, once memory has been claimed.
    [[nodiscard]] std::size_t capacity() const { return capacity_; }

private:
    [[nodiscard]] std::size_t all_columns() const {
        return plan_.layout.all().size() + 2 * static_cast<std::size_t>(plan_.margin);
    }
    [[nodiscard]] std::size_t least_capacity() const { return std::min(plan_.least_window(), all_columns()); }
    [[nodiscard]] bool is_window_on_host() const {
        return !work_.backend.device || !work_.backend.device->has_own_memory();
    }

    void begin_range();
    /// The next border, if it lies too far off for the window to reach.
    [[nodiscard]] std::optional<Column> unreachable_border() const;
    void advance_window();
    [[nodiscard]] Column pick();
    void digest_cells(Columns columns);
    void report(double read, Column searched) const;

    const StreamPlan& stream_;
    const TrackPlan& plan_;
    const TileMap& map_;
    const Work work_;
    DriftFindings& findings_;
    std::size_t capacity_ = 0; // of the window, in columns

    std::optional<ThreadTeam> team_;
    std::unique_ptr<PowerWindow> power_window_;
    std::vector<PowerWindow::Filler> fillers_; // [reader]
    std::optional<CandidateList> candidates_;
    std::vector<Column> all_borders_;
    std::deque<WorkRange> ranges_; // those that are left; the first is being searched
    double own_columns_ = 0;       // in all of the part's ranges
    double columns_left_ = 0;      // in `ranges_`

    // The state of the range that is being searched.
    std::optional<Coverage> coverage_;
    std::vector<Column> borders_;
    Columns window_;
    Columns loading_; // columns being filled; earlier ones are in the window or spilled
    bool spills_ = false;
    Column searched_ = 0;
    std::size_t tiles_ = 0; // of the driver's current Segment
    std::size_t tiles_done_ = 0;
};

} // namespace ozma::drift
