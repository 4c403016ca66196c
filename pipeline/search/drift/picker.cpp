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

#include "pipeline/core/threads.hpp"
#include "pipeline/search/drift/humps.hpp"
#include "pipeline/stream/part.hpp"

#include <set>

namespace ozma::drift {
namespace {

// After this many rounds, bursts no longer wait for distant stale crossings, so that a crowded band still finishes.
constexpr std::size_t patient_rounds = 12;
constexpr std::size_t most_rounds = 64;
constexpr double near_cells = 16;

struct RankedCrossing {
    TrackCrossing crossing;
    Track track;
    double brightness = 0;
    double surplus = 0;
};

// The strip of the window that removing a signal has changed.
struct SubtractedRegion {
    Track track;
    double half_width = 0;
};

bool has_near(const std::set<double>& columns, double column, double distance) {
    const auto next = columns.lower_bound(column - distance);
    return next != columns.end() && *next <= column + distance;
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
    Round(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage, const Sweep& sweep, Humps& humps,
          bool patient)
        : power_window_(power_window), plan_(plan), coverage_(coverage), sweep_(sweep), humps_(humps),
          patient_(patient) {
        if (sweep.next_first)
            deferred_.insert(to_double(sweep.starts.end));
    }

    // Examines well-separated crossings in parallel, ahead of their turn. Removing one seldom changes the cells of
    // another, and consider() examines a crossing again if it did.
    void look_ahead(std::span<const RankedCrossing> ranked) {
        std::set<double> starts;
        std::vector<const RankedCrossing*> leaders;
        for (const RankedCrossing& next : ranked)
            if (!has_near(starts, next.track.start, to_double(plan_.reach + plan_.margin))) {
                starts.insert(next.track.start);
                leaders.push_back(&next);
            }
        auto leader = leaders.begin();
        run_in_order(
            leaders.size(), {sweep_.threads, 4 * sweep_.threads},
            [&] { return [&](std::uint64_t index) { return examine_now(*leaders[index]); }; },
            [&](Verdict verdict) { examined_.emplace(*leader++, std::move(verdict)); });
    }

    // Examines a crossing and, if it is a signal, removes and returns it. A stale or deferred crossing may hide a
    // stronger signal, so its neighbours wait for it. Tracks that cross a signal from afar look like bursts, so bursts
    // wait over a longer distance.
    std::optional<Signal> consider(const RankedCrossing& next) {
        const double near = near_cells * plan_.cell(next.track.slope);
        if (is_touched(next.track, 0)) {
            stale_.insert(next.track.start);
            return std::nullopt;
        }
        std::set<double>& broad = broad_[next.crossing.layer];
        if (waits(next, near) || has_near(broad, next.track.start, 2 * near))
            return std::nullopt;
        const auto early = examined_.find(&next);
        const bool holds = early != examined_.end() &&
                           !is_touched(next.track, (surroundings + near_cells) * plan_.cell(next.track.slope));
        auto [signal, is_broad] = holds ? std::move(early->second) : examine_now(next);
        if (is_broad) {
            broad.insert(next.track.start);
            if (next.crossing.column < sweep_.next_first.value_or(sweep_.starts.end))
                humps_.note(next.track);
        }
        const bool like_a_burst = signal && (signal->unsteady || !signal->kurtosis);
        if (!signal || (like_a_burst && patient_ && waits(next, near + 2 * to_double(plan_.reach))))
            return std::nullopt;
        remove(*signal);
        return std::move(signal);
    }

    void level_humps() {
        for (const Columns& columns : humps_.level())
            mark_changed(to_double(columns.first - plan_.reach), to_double(columns.end + plan_.reach));
    }

    /// The starts that the next round must search, in rising order.
    [[nodiscard]] std::vector<Columns> changed() {
        std::erase_if(changed_, [](Columns columns) { return columns.empty(); });
        return joined(changed_);
    }

private:
    [[nodiscard]] Verdict examine_now(const RankedCrossing& next) const {
        return examine(power_window_, plan_, next.crossing, coverage_.along(next.track));
    }

    // Whether a crossing lies near a stale or a deferred one. If so, it becomes stale or deferred itself.
    bool waits(const RankedCrossing& next, double distance) {
        const double start = next.track.start;
        if (has_near(stale_, start, distance)) {
            stale_.insert(start);
            mark_changed(start, start);
            return true;
        }
        const bool deferred =
            sweep_.next_first && next.crossing.column >= *sweep_.next_first && has_near(deferred_, start, distance);
        if (deferred)
            deferred_.insert(start);
        return deferred;
    }

    // Whether a track, widened by `half_width`, meets a region that this round has subtracted.
    [[nodiscard]] bool is_touched(Track track, double half_width) const {
        const double last = to_double(plan_.rows - 1);
        const double distance = 2 * to_double(plan_.reach) + widest_region_ + half_width;
        return std::any_of(subtracted_.lower_bound(track.start - distance),
                           subtracted_.upper_bound(track.start + distance), [&](const auto& entry) {
                               const SubtractedRegion& region = entry.second;
                               const double first = track.start - region.track.start;
                               const double second = track.at(last) - region.track.at(last);
                               return std::min(first, second) <= region.half_width + half_width &&
                                      std::max(first, second) >= -region.half_width - half_width;
                           });
    }

    void remove(const Signal& signal) {
        power_window_.remove(signal.model);
        double strays = 0;
        for (std::size_t row = 0; row < plan_.rows; ++row)
            strays = std::max(strays, std::abs(to_double(signal.model.origin) + signal.model.rows[row].offset -
                                               signal.track.at(to_double(row))));
        const SubtractedRegion region{signal.track, strays + signal.model.radius + plan_.cell(plan_.max_slope)};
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
    const Coverage& coverage_;
    const Sweep& sweep_;
    Humps& humps_;
    bool patient_;
    std::map<const RankedCrossing*, Verdict> examined_;  // before any signal was removed
    std::multimap<double, SubtractedRegion> subtracted_; // by start
    double widest_region_ = 0;
    std::set<double> stale_;    // starts of crossings that the next round finds anew
    std::set<double> deferred_; // starts of crossings that are left to the next sweep
    // [layer]: starts that lie on a broad feature. Their fainter neighbours do too, and are not examined.
    std::map<std::size_t, std::set<double>> broad_;
    std::vector<Columns> changed_;
};

// The crossings, brightest first. Ranked by significance, a wide boxcar over several lines would precede each of them.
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
    for (const Columns& part : parts)
        for (const TrackCrossing& crossing : power_window.find(part, thresholds)) {
            const Track track = track_of(plan, crossing);
            const double powers =
                std::max(coverage.total(plan.layout.nearest_piece(track.at(to_double(plan.rows) / 2))), *least);
            if (const double surplus = crossing.sum - threshold(crossing.layer, powers); surplus > 0)
                ranked.push_back(
                    {crossing, track, plan.brightness(plan.layers[crossing.layer], crossing.sum, powers), surplus});
        }
    std::ranges::sort(ranked, [](const RankedCrossing& a, const RankedCrossing& b) {
        return std::tie(b.brightness, a.crossing.column, a.crossing.layer) <
               std::tie(a.brightness, b.crossing.column, b.crossing.layer);
    });
    return ranked;
}

} // namespace

bool pick_signals(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage, const Sweep& sweep,
                  const std::function<void(const Signal&)>& take) {
    AcceptedSignals accepted(plan);
    Humps humps(power_window, plan);
    std::vector parts{sweep.starts};
    for (std::size_t number = 0; number < most_rounds && !parts.empty(); ++number) {
        Round round(power_window, plan, coverage, sweep, humps, number < patient_rounds);
        const std::vector<RankedCrossing> ranked = find_ranked(power_window, plan, coverage, parts);
        for (const RankedCrossing& next : std::span(ranked).first(number == 0 ? ranked.size() : 0))
            sweep.crossed(next.crossing, next.surplus);
        round.look_ahead(ranked);
        for (const RankedCrossing& next : ranked)
            if (const std::optional<Signal> signal = round.consider(next); signal && accepted.add(*signal))
                take(*signal);
        if (round.changed().empty())
            round.level_humps();
        parts = round.changed();
    }
    return parts.empty();
}

} // namespace ozma::drift
