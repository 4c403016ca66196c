#pragma once

#include "pipeline/stages/track_sum/track_plan.hpp"
#include "pipeline/stream/part.hpp"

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

} // namespace ozma::drift
