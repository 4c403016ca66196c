#include "pipeline/input/live/stream_clock.hpp"

#include "pipeline/core/number.hpp"

#include <algorithm>

namespace ozma {

double StreamClock::offset_s(std::uint64_t sample) const {
    auto correction = std::ranges::upper_bound(corrections_, sample, {}, &Correction::sample);
    if (correction != corrections_.begin())
        --correction;
    // A slope ends once it has made good the error that it was set for, even if no samples come to set another.
    const double since_s = (to_double(sample) - to_double(correction->sample)) / sample_rate_hz_;
    return correction->offset_s + correction->slope * std::min(since_s, correction->span_s);
}

UtcTime StreamClock::time_of(std::uint64_t sample) const {
    return time_after(start_, to_double(sample) / sample_rate_hz_ + offset_s(sample)).value_or(start_);
}

double StreamClock::lag_s(std::uint64_t sample, Instant arrival) const {
    return seconds_between(time_of(sample), arrival.utc);
}

void StreamClock::follow(std::uint64_t end, Instant now) {
    constexpr double period_s = 10;
    constexpr double steepest_slope = 500e-6;      // five times a poor crystal's error
    constexpr std::size_t most_corrections = 8640; // a day's
    least_lag_s_ = std::min(least_lag_s_, lag_s(end, now));
    const double since_s = to_double(end - corrections_.back().sample) / sample_rate_hz_;
    if (since_s < period_s)
        return;
    // The error is up to a period old. Taking three periods over it keeps the axis from swinging.
    const double span_s = 3 * since_s;
    corrections_.push_back(
        {end, offset_s(end), std::clamp(least_lag_s_ / span_s, -steepest_slope, steepest_slope), span_s});
    least_lag_s_ = no_lag;
    if (corrections_.size() > most_corrections)
        corrections_.pop_front();
}

std::optional<std::uint64_t> StreamClock::lost_in_stall(std::uint64_t end, Instant now) {
    constexpr double stalled_lag_s = 1.5;
    constexpr double caught_up_lag_s = 0.25;
    constexpr double trial_s = 0.5;
    constexpr double least_gain_s = 0.05; // in a trial, of a source that is catching up
    const double lag = lag_s(end, now);
    if (lag < (stall_ ? caught_up_lag_s : stalled_lag_s)) {
        stall_.reset();
        return 0;
    }
    if (!stall_)
        stall_ = Stall{now.steady_s, lag};
    const double least_s = stall_->least_lag_since_s = std::min(stall_->least_lag_since_s, lag);
    if (now.steady_s < stall_->judged_at_s + trial_s)
        return std::nullopt;
    if (least_s < stall_->lag_then_s - least_gain_s) {
        stall_ = Stall{now.steady_s, least_s};
        return std::nullopt;
    }
    const double lost_s = std::min(least_s, stall_->lag_then_s);
    stall_.reset();
    return static_cast<std::uint64_t>(lost_s * sample_rate_hz_);
}

} // namespace ozma
