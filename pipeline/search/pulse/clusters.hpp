#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"
#include "pipeline/stages/dm_plan/event.hpp"

namespace ozma::pulse {

/// Keeps one event of each pulse. A pulse also crosses at other DMs, times and widths: that is its shadow. From the
/// best event down, each is absorbed unless it would still cross with the better pulses' shadows taken off.
class Clusters {
public:
    /// Keeps a reference to the plan.
    Clusters(const dispersed::DmPlan& plan, std::size_t most) : plan_(plan), most_(most) {}

    /// In any order.
    void add(std::span<const dispersed::Event> events);
    /// Those that it has not yet absorbed, so that another can go on from them.
    [[nodiscard]] const std::vector<dispersed::Event>& waiting() const { return events_; }
    void store(State& state) { state("events", events_)("pulses", pulses_)("overflowed", overflowed_); }
    /// The best first.
    [[nodiscard]] std::vector<dispersed::Event> finish();
    /// Whether there were more than `most`, and the weakest were dropped.
    [[nodiscard]] bool overflowed() const { return overflowed_; }

private:
    void absorb();

    const dispersed::DmPlan& plan_;
    std::size_t most_;
    std::vector<dispersed::Event> events_;
    std::size_t pulses_ = 0; // that were left of them last time
    bool overflowed_ = false;
};

} // namespace ozma::pulse
