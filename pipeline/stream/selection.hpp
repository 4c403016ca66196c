#pragma once

#include "pipeline/input/recording.hpp"

#include <limits>

namespace ozma {

/// An end that is infinite is open.
struct Interval {
    double low = -std::numeric_limits<double>::infinity();
    double high = std::numeric_limits<double>::infinity();
};

/// From `first` up to, but not including, `end`.
struct IndexRange {
    std::size_t first = 0;
    std::size_t end = 0;

    [[nodiscard]] std::size_t size() const { return end - first; }
};

/// The part of a recording to work on. Times and frequencies are those of the results.
struct Selection {
    std::vector<IndexRange> channels{}; ///< all, if empty
    std::optional<Interval> time_s{};
    std::optional<Interval> frequency_hz{};
    std::vector<Interval> mask_hz{};
};

/// The selected part of one capture. No spectrum reaches beyond it.
struct Stretch {
    std::uint64_t first_sample = 0;
    std::uint64_t samples = 0;
    double start_s = 0;
    double retune_hz = 0;
};

/// In order of time. Throws InputError if the selected time holds no sample of a recording that has some.
std::vector<Stretch> select_stretches(const RecordingInfo& info, const Selection& selection);

} // namespace ozma
