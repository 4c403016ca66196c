// The run in which a dispersed signal was found.
#pragma once

#include "pipeline/core/number.hpp"
#include "pipeline/result/candidate.hpp"
#include "pipeline/stream/axes.hpp"

#include <algorithm>

namespace ozma {

inline std::size_t run_index_of(const Axes& axes, const Candidate& candidate) {
    const auto later = std::ranges::upper_bound(axes.runs(), candidate.first_sample, {}, &Axes::Run::first_sample);
    return static_cast<std::size_t>(std::max<std::ptrdiff_t>(later - axes.runs().begin() - 1, 0));
}

/// The time at which a periodic row's period, acceleration and jerk hold: the middle of its run.
inline double period_epoch_s(const Axes& axes, const Candidate& periodic) {
    const Axes::Run& run = axes.runs()[run_index_of(axes, periodic)];
    return run.start_s + to_double(run.samples) / 2 / axes.recording().sample_rate_hz;
}

} // namespace ozma
