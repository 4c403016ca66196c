#include "pipeline/search/drift/sweeper.hpp"

namespace ozma::drift {
namespace {

double columns_in(std::span<const WorkRange> shares) {
    double columns = 0;
    for (const WorkRange& share : shares)
        columns += to_double(share.own.size());
    return columns;
}

} // namespace

Sweeper::Sweeper(const Loader::Parts& parts, const Resources& resources, Work& work)
    : plan_(parts.plan), power_window_(parts.power_window), work_(work), findings_(work.findings.drift),
      loader_(parts, work.part, resources.parallelism), candidates_(plan_, parts.survey_plan.settings, findings_),
      capacity_(static_cast<Column>(resources.capacity)), threads_(resources.cores), borders_(parts.map.borders()),
      all_columns_(columns_in(WorkRange::of(plan_, work.part))) {}

void Sweeper::run() {
    const std::vector<WorkRange> shares = WorkRange::of(plan_, work_.part, findings_.done);
    columns_done_ = all_columns_ - columns_in(shares);
    for (const WorkRange& share : shares) {
        search(share);
        columns_done_ += to_double(share.own.size());
    }
    loader_.load_the_rest();
    power_window_.finish();
}

void Sweeper::search(const WorkRange& share) {
    std::vector<Column> borders(borders_.begin(), std::ranges::lower_bound(borders_, share.read.end));
    borders.push_back(share.read.end);
    Coverage coverage(plan_);
    Column filled = share.read.first; // what lies before this has been read, though perhaps set aside
    Columns window{filled, filled};
    power_window_.move_to(window);
    while (window.end < share.read.end) {
        const Column searched = window.end;
        const auto load = [&](Column end) {
            loader_.load(share.segment, {filled, end}, coverage, [&](double done) {
                report(share, std::lerp(to_double(filled), to_double(end), done), searched);
            });
            filled = end;
        };
        const auto next_border = std::ranges::upper_bound(borders, window.end);
        const auto last_border = std::ranges::upper_bound(borders, window.first + capacity_);
        if (next_border >= last_border && filled == window.end && power_window_.set_aside({filled, *next_border}))
            load(*next_border);
        window.end = filled > window.end         ? std::min(filled, window.first + capacity_)
                     : next_border < last_border ? *(last_border - 1)
                                                 : window.first + capacity_;
        power_window_.move_to(window);
        coverage.drop_before(window.first);
        if (filled < window.end)
            load(window.end);

        const Column next_first = pick(share, coverage, window);
        window.first = next_first - plan_.margin;
        findings_.done = static_cast<Column>(share.segment) * plan_.layout.all().end +
                         std::clamp(next_first, share.own.first, share.own.end);
        if (window.end == share.read.end && work_.part.is_whole())
            candidates_.join();
        report(share, to_double(filled), window.end);
        if (work_.checkpoint.is_due()) {
            power_window_.finish();
            work_.save();
        }
    }
}

// Returns where the next sweep starts.
Column Sweeper::pick(const WorkRange& share, const Coverage& coverage, Columns window) {
    // Tracks near the end of a sweep may be ghosts of a signal beyond it, so the next sweep overlaps it.
    const Columns starts{window.first + plan_.margin, round_down(window.end - plan_.margin, plan_.alignment)};
    const bool last = window.end == share.read.end;
    const Column next_first = last ? starts.end : std::max(starts.first, starts.end - 4 * plan_.margin);
    digest_cells(share.segment, share.own.within({starts.first, next_first}));
    const auto crossed = [&](const TrackCrossing& crossing, double surplus) {
        if (share.own.holds(crossing.column) && crossing.column < next_first) {
            const std::size_t group = static_cast<std::size_t>(crossing.column) / group_starts;
            findings_.digest.add((group * plan_.segments.size() + share.segment) * plan_.layers.size() + crossing.layer,
                                 surplus, crossing.sum);
        }
    };
    // Rounding may put a signal on either side of a border, so the work on both sides keeps it.
    const double slack = 16 * plan_.cell(plan_.max_slope);
    const auto take = [&](const Signal& signal) {
        constexpr double no_border = std::numeric_limits<double>::infinity();
        const double above = share.own.first == 0 ? no_border : signal.track.start - to_double(share.own.first);
        const double below =
            share.own.end == plan_.layout.all().end ? no_border : to_double(share.own.end) - signal.track.start;
        if (std::min(above, below) > -slack)
            candidates_.add(signal, share.segment, above < 5 * to_double(plan_.margin) + slack);
    };
    if (!starts.empty() &&
        !pick_signals(power_window_, plan_, coverage,
                      {starts, last ? std::nullopt : std::optional(next_first), threads_, crossed}, take))
        findings_.crowded = true;
    return next_first;
}

// A narrow band may have no crossing at all, so the digest also takes one column of each subband.
void Sweeper::digest_cells(std::size_t segment, Columns columns) {
    const IndexRange pieces = columns.empty() ? IndexRange{} : plan_.layout.pieces_in(columns);
    for (std::size_t index = pieces.first; index < pieces.end; ++index) {
        const Columns all = plan_.layout.pieces()[index].columns;
        if (const Column column = all.first + static_cast<Column>(all.size() / 3); columns.holds(column)) {
            const IndexRange rows = plan_.segments[segment];
            std::size_t row = rows.first;
            for (const float cell :
                 power_window_.cut(index % plan_.chirps.size(), 0, std::vector(rows.size(), column), 1))
                findings_.digest.add(~(row++ * plan_.layout.pieces().size() + index), cell,
                                     std::sqrt(plan_.row_shape()) + std::abs(cell));
        }
    }
}

void Sweeper::report(const WorkRange& share, double read, Column searched) const {
    const double done =
        (std::lerp(to_double(searched), read, plan_.stored() ? 0.5 : 0.8) - to_double(share.read.first)) /
        to_double(share.read.size());
    work_.observer.progress((columns_done_ + done * to_double(share.own.size())) / all_columns_);
}

} // namespace ozma::drift
