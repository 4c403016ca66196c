// Clustering (sifting) of single-pulse events, by greedy subtraction. A bright pulse also crosses at wrong DMs, where
// it is smeared over the difference of the sweeps. Its response is a bow tie in the plane of DM and time:
//
//     DM    . : : : : : : : .
//      ^        + + + + +
//      |            #            the best event
//               + + + + +
//           . : : : : : : : .    time ->
//
// Events are taken from the best down. The predicted responses of the pulses so far are subtracted from each event's
// energy. If it still crosses its threshold it is a new pulse; otherwise it joins the pulse that explains most of it.
// A pulse's spectrum is not known, so it is taken to have the same S/N in any part of the band.
#pragma once

#include "pipeline/stages/dedisperse/boxcars.hpp"
#include "pipeline/stages/dm_plan/dm_plan.hpp"

namespace ozma::pulse {

/// Which of these events would be pulses, if there were no others. Only the best few are named.
std::vector<dispersed::Leader> leaders_among(std::span<const dispersed::Event> events, const dispersed::DmPlan& plan);

/// Reduces a run's events to one for each pulse.
class Clusters {
public:
    /// Keeps a reference to the plan.
    Clusters(const dispersed::DmPlan& plan, std::size_t most) : plan_(plan), max_pulses_(most) {}

    /// Events may come in any order.
    void add(std::span<const dispersed::Event> events);
    /// The events that are held, which another Clusters can take over.
    [[nodiscard]] const std::vector<dispersed::Event>& waiting() const { return events_; }
    void store(State& state) { state("events", events_)("pulses", pulses_)("overflowed", overflowed_); }
    /// Returns one event for each pulse: the best first, and masked bursts last.
    [[nodiscard]] std::vector<dispersed::Event> finish();
    /// Whether there were too many pulses, and the weakest were dropped.
    [[nodiscard]] bool overflowed() const { return overflowed_; }

private:
    void absorb();

    const dispersed::DmPlan& plan_;
    std::size_t max_pulses_;
    std::vector<dispersed::Event> events_;
    std::size_t pulses_ = 0; // how many events the last absorb() left
    bool overflowed_ = false;
};

} // namespace ozma::pulse
