#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"

namespace ozma::pulse {

/// The runs that are long enough to search. They point into the axes.
struct Runs {
    /// Throws InputError if there are none.
    Runs(const Axes& axes, const PulseSettings& settings);

    /// Each has its share of the false alarms.
    [[nodiscard]] dispersed::DmPlan plan_of(const Axes::Run& run, const Axes& axes,
                                            const SearchSettings& settings) const;

    std::vector<const Axes::Run*> all;
    const Axes::Run* longest = nullptr;
    std::uint64_t samples = 0;
    std::size_t too_short = 0;
};

} // namespace ozma::pulse
