// Narrowband signals that are still on at the end of a short segment. Whether one is a burst or a line shows only
// later, so it is not listed yet.
//
// A segment that a burst fills shows a line, and its neighbours show spikes. Once the burst is over, the stretch that
// holds it and twice as much before it is searched again. That gives the row that a recording would have had.
#pragma once

#include "pipeline/live/known_signals.hpp"
#include "pipeline/live/plan.hpp"

namespace ozma::live {

class OpenSignals {
public:
    /// Gives nothing for samples that are gone.
    using SearchAgain = std::function<std::vector<Sighting>(IndexRange samples)>;

    /// Keeps references to the plan and the known signals.
    OpenSignals(const SegmentPlan& plan, KnownSignals& known, SearchAgain search_again)
        : plan_(plan), known_(known), search_again_(std::move(search_again)) {}

    /// Takes a segment's spikes and lines, and returns the signals that are complete.
    std::vector<Sighting> take(std::vector<Sighting> sightings, const SearchedStretch& searched, bool is_last);
    /// For a gap: returns them as they are.
    std::vector<Sighting> close_all();

private:
    struct Open {
        Sighting latest;
        Sighting best;
        IndexRange samples{};
        Interval hz{};
        bool goes_on = true;

        /// One of its sightings, with the time when it came on and, if it has ended, its length.
        [[nodiscard]] Sighting timed(Sighting sighting) const;
        [[nodiscard]] bool holds(const Sighting& sighting) const;
    };

    void settle(std::span<const Open> ended, std::uint64_t end, std::vector<Sighting>& complete);

    const SegmentPlan& plan_;
    KnownSignals& known_;
    SearchAgain search_again_;
    std::vector<Open> open_;
    std::uint64_t spare_samples_ = 2 * plan_.lookback(); // that may be searched again
};

} // namespace ozma::live
