// Picks signals by iterative subtraction, like CLEAN. Every track that crosses a strong signal exceeds the threshold
// too, and may hide a weaker signal, since the tree reports only one track for each group of starts:
//
//     time   \  |  /      The upright line is a strong signal.
//       |     \ | /       The slanted ones are tracks that only cross it.
//       v      \|/
//
// So each round ranks the crossings by brightness, examines them in turn, and divides each signal out of the window. A
// crossing whose cells have changed is stale, and is skipped. The next round searches the changed columns again, until
// a round changes nothing. Then the humps that crossings were found to lie on are levelled, and searched again.
#include "pipeline/search/drift/picker.hpp"

#include "pipeline/core/timings.hpp"
#include "pipeline/search/drift/humps.hpp"
#include "pipeline/stream/part.hpp"

#include <map>

namespace ozma::drift {
namespace {

// After this many rounds, bursts no longer wait for distant stale crossings, so that a crowded band still finishes.
constexpr std::size_t patient_rounds = 12;
constexpr std::size_t most_rounds = 64;
constexpr double near_cells = 16;
// Looking ahead passes over at most so many crossings for each that it examines, which takes a tenth as long.
constexpr std::size_t most_passed_over = 512;

struct RankedCrossing {
    TrackCrossing crossing;
    Track track;
    double brightness = 0;
    double surplus = 0;
};

// Crossings that may bear on each other, brightest first. Ranked by significance, a wide boxcar over several lines
// would precede each of them.
using Cluster = std::span<const RankedCrossing>;
using Take = std::function<void(const Signal&)>;

// The strip of the window that removing a signal has changed.
struct SubtractedRegion {
    Track track;
    double half_width = 0;
    std::size_t number = 0; // in its round
};

// Some starts of tracks. It is asked only about distances of `near_cells` or more, so of each stretch twice that
// wide it keeps only the outermost two.
class Starts {
public:
    void insert(double start) {
        Interval& held = stretches_.try_emplace(stretch_of(start), Interval{start, start}).first->second;
        held = {std::min(held.low, start), std::max(held.high, start)};
    }

    [[nodiscard]] bool has_near(double start, double distance) const {
        auto next = stretches_.lower_bound(stretch_of(start - distance));
        if (next != stretches_.end() && next->second.high < start - distance)
            ++next;
        return next != stretches_.end() && next->second.low <= start + distance;
    }

private:
    static Column stretch_of(double start) { return static_cast<Column>(std::floor(start / (2 * near_cells))); }

    std::map<Column, Interval> stretches_;
};

bool is_like_a_burst(const Signal& signal) {
    return signal.unsteady || !signal.kurtosis;
}

// The signals that a sweep has accepted. A signal model is not exact, so a strong signal can leave a remnant.
class AcceptedSignals {
public:
    explicit AcceptedSignals(const TrackPlan& plan) : plan_(plan) {}

    // Adds the signal, unless it is such a remnant. Returns whether it was added.
    bool add(const Signal& signal) {
        const double distance = 2 * to_double(plan_.reach + plan_.margin);
        const double start = signal.track.start;
        if (std::any_of(by_start_.lower_bound(start - distance), by_start_.upper_bound(start + distance),
                        [&](const auto& entry) { return is_remnant(signal, entry.second); }))
            return false;
        by_start_.emplace(start, Footprint{{signal.track, signal.half_width}, signal.sum.snr()});
        return true;
    }

private:
    struct Footprint : SubtractedRegion {
        double snr = 0;
    };

    // A remnant has at most a quarter of the strong signal's S/N, and 80% of its squared power inside that signal.
    static bool is_remnant(const Signal& signal, const Footprint& strong) {
        if (strong.snr < 4 * signal.sum.snr())
            return false;
        double inside = 0;
        double all = 0;
        for (std::size_t row = 0; row < signal.model.rows.size(); ++row) {
            const SignalModel::Row& part = signal.model.rows[row];
            const double weight = part.core * part.core;
            all += weight;
            inside += std::abs(to_double(signal.model.origin) + part.offset - strong.track.at(to_double(row))) <=
                              strong.half_width
                          ? weight
                          : 0;
        }
        return inside >= 0.8 * all;
    }

    const TrackPlan& plan_;
    std::multimap<double, Footprint> by_start_;
};

// One pass over the crossings of some columns, from the brightest down.
class Round {
public:
    Round(PowerWindow& power_window, const TrackPlan& plan, const Sweep& sweep, Examiner& examiner, Humps& humps,
          bool patient)
        : power_window_(power_window), plan_(plan), sweep_(sweep), examiner_(examiner), humps_(humps),
          patient_(patient) {
        if (sweep.next_first)
            deferred_.insert(to_double(sweep.starts.end));
    }

    // Each cluster goes on until it needs a verdict. Then all that they are likely to need are examined together.
    void run(std::vector<Cluster> clusters, const Take& take) {
        while (!clusters.empty()) {
            std::vector<const RankedCrossing*> likely;
            for (Cluster& rest : clusters) {
                while (!rest.empty() && settle(rest.front(), take))
                    rest = rest.subspan(1);
                std::ranges::copy(likely_next(rest), std::back_inserter(likely));
            }
            std::erase_if(clusters, [](Cluster rest) { return rest.empty(); });
            examine_all(likely);
        }
        if (changed().empty())
            for (const Columns& columns : humps_.level())
                mark_changed(to_double(columns.first - plan_.reach), to_double(columns.end + plan_.reach));
    }

    /// The starts that the next round must search, in rising order.
    [[nodiscard]] std::vector<Columns> changed() {
        std::erase_if(changed_, [](Columns columns) { return columns.empty(); });
        return joined(changed_);
    }

private:
    struct Examined {
        Verdict verdict;
        std::size_t subtracted = 0; // how many signals had been removed by then
    };

    // Deals with a crossing, or returns false if it must be examined first. A signal is removed, and passed to `take`.
    // A stale or deferred crossing may hide a stronger signal, so its neighbours wait for it. Tracks that cross a
    // signal from afar look like bursts, so bursts wait over a longer distance.
    bool settle(const RankedCrossing& next, const Take& take) {
        const double near = near_cells * plan_.cell(next.track.slope);
        if (is_touched(next.track, 0)) {
            stale_.insert(next.track.start);
            return true;
        }
        Starts& broad = broad_[next.crossing.layer];
        if (waits(next, near) || broad.has_near(next.track.start, 2 * near))
            return true;
        if (known_verdict(next) == nullptr)
            return false;
        auto [signal, is_broad] = std::move(examined_.extract(&next).mapped().verdict);
        if (is_broad) {
            broad.insert(next.track.start);
            if (next.crossing.column < sweep_.next_first.value_or(sweep_.starts.end))
                humps_.note(next.track);
        }
        if (!signal || (is_like_a_burst(*signal) && patient_ && waits(next, near + 2 * to_double(plan_.reach)))) {
            fruitless_.insert(next.track.start);
            return true;
        }
        remove(*signal);
        take(*signal);
        return true;
    }

    // Null unless the crossing has been examined, and its cells have not changed since.
    [[nodiscard]] const Verdict* known_verdict(const RankedCrossing& next) const {
        const auto early = examined_.find(&next);
        const double half_width = (surroundings + near_cells) * plan_.cell(next.track.slope);
        return early == examined_.end() || is_touched(next.track, half_width, early->second.subtracted)
                   ? nullptr
                   : &early->second.verdict;
    }

    // The crossings that will most likely be examined when their turns come, beginning with the first, whose turn it
    // is. Each is expected to be a signal, which makes its neighbours stale, unless one near it has turned out not to
    // be.
    [[nodiscard]] std::vector<const RankedCrossing*> likely_next(Cluster rest) {
        const double apart = to_double(plan_.reach + plan_.margin);
        std::vector<const RankedCrossing*> likely;
        Starts signals;
        std::map<std::size_t, Starts> broad; // as `broad_`
        for (std::size_t i = 0; i < std::min(rest.size(), most_passed_over * (likely.size() + 8)); ++i) {
            const RankedCrossing& next = rest[i];
            const double start = next.track.start;
            const double near = near_cells * plan_.cell(next.track.slope);
            if (i > 0 && (signals.has_near(start, apart) || broad_[next.crossing.layer].has_near(start, 2 * near) ||
                          broad[next.crossing.layer].has_near(start, 2 * near) || stale_.has_near(start, near) ||
                          is_touched(next.track, 0)))
                continue;
            const Verdict* const known = known_verdict(next);
            if (known == nullptr)
                likely.push_back(&next);
            if (known != nullptr ? known->signal && !is_like_a_burst(*known->signal)
                                 : !fruitless_.has_near(start, apart))
                signals.insert(start);
            else if (known == nullptr || known->is_broad || known->signal)
                broad[next.crossing.layer].insert(start);
        }
        return likely;
    }

    // Examines crossings ahead of their turns. A wrong guess costs only time.
    void examine_all(std::span<const RankedCrossing* const> likely) {
        std::vector<TrackCrossing> crossings;
        for (const RankedCrossing* const next : likely)
            crossings.push_back(next->crossing);
        std::vector<Verdict> verdicts = examiner_.examine(crossings);
        for (std::size_t i = 0; i < likely.size(); ++i) {
            if (!verdicts[i].signal)
                fruitless_.insert(likely[i]->track.start);
            examined_.insert_or_assign(likely[i], Examined{std::move(verdicts[i]), subtracted_.size()});
        }
    }

    // Whether a crossing lies near a stale or a deferred one. If so, it becomes stale or deferred itself.
    bool waits(const RankedCrossing& next, double distance) {
        const double start = next.track.start;
        if (stale_.has_near(start, distance)) {
            stale_.insert(start);
            mark_changed(start, start);
            return true;
        }
        const bool deferred =
            sweep_.next_first && next.crossing.column >= *sweep_.next_first && deferred_.has_near(start, distance);
        if (deferred)
            deferred_.insert(start);
        return deferred;
    }

    // Whether a track, widened by `half_width`, meets a region that this round has subtracted, from number `since` on.
    [[nodiscard]] bool is_touched(Track track, double half_width, std::size_t since = 0) const {
        const double last = to_double(plan_.rows - 1);
        const double distance = 2 * to_double(plan_.reach) + widest_region_ + half_width;
        return std::any_of(subtracted_.lower_bound(track.start - distance),
                           subtracted_.upper_bound(track.start + distance), [&](const auto& entry) {
                               const SubtractedRegion& region = entry.second;
                               const double first = track.start - region.track.start;
                               const double second = track.at(last) - region.track.at(last);
                               return region.number >= since &&
                                      std::min(first, second) <= region.half_width + half_width &&
                                      std::max(first, second) >= -region.half_width - half_width;
                           });
    }

    void remove(const Signal& signal) {
        power_window_.remove(signal.model);
        double strays = 0;
        for (std::size_t row = 0; row < plan_.rows; ++row)
            strays = std::max(strays, std::abs(to_double(signal.model.origin) + signal.model.rows[row].offset -
                                               signal.track.at(to_double(row))));
        const SubtractedRegion region{signal.track, strays + signal.model.radius + plan_.cell(plan_.max_slope),
                                      subtracted_.size()};
        subtracted_.emplace(region.track.start, region);
        widest_region_ = std::max(widest_region_, region.half_width);
        const auto [low, high] = std::minmax({region.track.start, region.track.at(to_double(plan_.rows))});
        const double distance = region.half_width + to_double(plan_.reach);
        mark_changed(low - distance, high + distance);
    }

    void mark_changed(double low, double high) {
        changed_.push_back(sweep_.starts.within({round_down(std::llround(low) - plan_.alignment, plan_.alignment),
                                                 round_up(std::llround(high) + 1, plan_.alignment)}));
    }

    PowerWindow& power_window_;
    const TrackPlan& plan_;
    const Sweep& sweep_;
    Examiner& examiner_;
    Humps& humps_;
    bool patient_;
    std::map<const RankedCrossing*, Examined> examined_; // ahead of their turns
    Starts fruitless_;                                   // starts that were examined, and gave no signal
    std::multimap<double, SubtractedRegion> subtracted_; // by start
    double widest_region_ = 0;
    Starts stale_;    // starts of crossings that the next round finds anew
    Starts deferred_; // starts of crossings that are left to the next sweep
    // [layer]: starts that lie on a broad feature. Their fainter neighbours do too, and are not examined.
    std::map<std::size_t, Starts> broad_;
    std::vector<Columns> changed_;
};

std::vector<TrackCrossing> find_crossings(PowerWindow& power_window, std::span<const Columns> parts,
                                          std::span<const float> thresholds) {
    const Timed timed("drift: track sums");
    return power_window.find(parts, thresholds);
}

// Reorders the crossings.
std::vector<Cluster> clusters_of(const TrackPlan& plan, std::span<RankedCrossing> ranked) {
    std::vector<Cluster> clusters;
    const Column apart = 7 * plan.margin; // a signal's model reaches up to five, and a track with its surroundings two
    std::ranges::sort(ranked, {}, [](const RankedCrossing& next) { return next.crossing.column; });
    for (std::size_t first = 0, end = 1; first < ranked.size(); first = end++) {
        while (end < ranked.size() && ranked[end].crossing.column - ranked[end - 1].crossing.column <= apart)
            ++end;
        std::ranges::sort(ranked.subspan(first, end - first), {}, [](const RankedCrossing& next) {
            return std::tuple(-next.brightness, next.crossing.column, next.crossing.layer);
        });
        clusters.emplace_back(ranked.subspan(first, end - first));
    }
    return clusters;
}

std::vector<RankedCrossing> find_ranked(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage,
                                        std::span<const Columns> parts) {
    std::map<std::pair<std::size_t, double>, double> known;
    const auto threshold = [&](std::size_t layer, double powers) {
        const auto [entry, is_new] = known.try_emplace({plan.stored() ? layer : 0, powers}); // chirps are all alike
        return is_new ? entry->second = plan.crossing_sum(plan.layers[layer], powers) : entry->second;
    };
    const std::optional<double> least = coverage.least_total();
    if (!least)
        return {};
    std::vector<float> thresholds;
    for (std::size_t layer = 0; layer < plan.layers.size(); ++layer)
        thresholds.push_back(static_cast<float>(threshold(layer, *least)));

    std::vector<RankedCrossing> ranked;
    for (const TrackCrossing& crossing : find_crossings(power_window, parts, thresholds)) {
        const Track track = track_of(plan, crossing);
        const double powers =
            std::max(coverage.total(plan.layout.nearest_piece(track.at(to_double(plan.rows) / 2))), *least);
        if (const double surplus = crossing.sum - threshold(crossing.layer, powers); surplus > 0)
            ranked.push_back(
                {crossing, track, plan.brightness(plan.layers[crossing.layer], crossing.sum, powers), surplus});
    }
    return ranked;
}

} // namespace

bool pick_signals(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage, ThreadTeam& team,
                  const Sweep& sweep, const std::function<void(const Signal&)>& take) {
    AcceptedSignals accepted(plan);
    Examiner examiner(power_window, plan, coverage, team);
    Humps humps(power_window, plan, coverage, team);
    std::vector parts{sweep.starts};
    for (std::size_t number = 0; number < most_rounds && !parts.empty(); ++number) {
        Round round(power_window, plan, sweep, examiner, humps, number < patient_rounds);
        std::vector<RankedCrossing> ranked = find_ranked(power_window, plan, coverage, parts);
        std::vector<Cluster> clusters = clusters_of(plan, ranked);
        for (const RankedCrossing& next : std::span(ranked).first(number == 0 ? ranked.size() : 0))
            sweep.crossed(next.crossing, next.surplus);
        round.run(std::move(clusters), [&](const Signal& signal) {
            if (accepted.add(signal))
                take(signal);
        });
        parts = round.changed();
    }
    return parts.empty();
}

} // namespace ozma::drift
