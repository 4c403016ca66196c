// Gives times to samples that carry none, from when they arrive.
//
// The lag of a sample is its arrival less the time given to it. Buffers only add to the lag, so the least lag in some
// seconds is the error of the time axis. The axis then runs a little slower or faster, as a clock under NTP does. It
// never jumps, and the time of a sample that has arrived never changes.
#pragma once

#include "pipeline/input/live/instant.hpp"

#include <cstdint>
#include <deque>
#include <limits>

namespace ozma {

class StreamClock {
public:
    StreamClock(UtcTime start, double sample_rate_hz) : start_(start), sample_rate_hz_(sample_rate_hz) {}

    [[nodiscard]] UtcTime time_of(std::uint64_t sample) const;
    [[nodiscard]] double lag_s(std::uint64_t sample, Instant arrival) const;

    /// Notes that the samples before `end` have arrived.
    void follow(std::uint64_t end, Instant now);

    /// Judges newly arrived samples, which would reach to `end`. Returns how many were lost before them in a stall.
    /// Empty while they are late and the source may yet catch up; ask again when more have come.
    std::optional<std::uint64_t> lost_in_stall(std::uint64_t end, Instant now);

private:
    static constexpr double no_lag = std::numeric_limits<double>::infinity();

    /// From this sample on, the times are later than the nominal rate has them by `offset_s`, and more by `slope`.
    struct Correction {
        std::uint64_t sample = 0;
        double offset_s = 0;
        double slope = 0;
        double span_s = 0; ///< of the slope
    };

    struct Stall {
        double judged_at_s = 0;
        double lag_then_s = 0;
        double least_lag_since_s = no_lag;
    };

    [[nodiscard]] double offset_s(std::uint64_t sample) const;

    UtcTime start_;
    double sample_rate_hz_;
    std::deque<Correction> corrections_{Correction{}};
    double least_lag_s_ = no_lag; // since the last correction
    std::optional<Stall> stall_;
};

} // namespace ozma
