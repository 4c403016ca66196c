#pragma once

#include "pipeline/search/pulse/event.hpp"
#include "pipeline/search/pulse/plan.hpp"

namespace ozma {
class Archive;
}

namespace ozma::pulse {

/// Keeps one event of each pulse. A pulse also crosses at other DMs, times and widths: that is its shadow. From the
/// best event down, each is absorbed unless it would still cross with the better pulses' shadows taken off.
class Clusters {
public:
    /// Keeps a reference to the plan.
    Clusters(const Plan& plan, std::size_t most) : plan_(plan), most_(most) {}

    /// In any order.
    void add(std::span<const Event> events);
    /// Those that it has not yet absorbed, so that another can go on from them.
    [[nodiscard]] const std::vector<Event>& waiting() const { return events_; }
    void transfer(Archive& archive);
    /// The best first.
    [[nodiscard]] std::vector<Event> finish();
    /// Whether there were more than `most`, and the weakest were dropped.
    [[nodiscard]] bool overflowed() const { return overflowed_; }

private:
    void absorb();

    const Plan& plan_;
    std::size_t most_;
    std::vector<Event> events_;
    std::size_t pulses_ = 0; // that were left of them last time
    bool overflowed_ = false;
};

} // namespace ozma::pulse
