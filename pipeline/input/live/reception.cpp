#include "pipeline/input/live/reception.hpp"

#include "pipeline/core/number.hpp"

namespace ozma {
namespace {

// A real-time feeder may start with what its buffers held.
double head_start_s(const LiveSource& source) {
    return 2 + to_double(source.record_samples) / source.info.sample_rate_hz;
}

// A pipe that is three times as fast as real time has shown it by then; see judge_pace().
std::uint64_t samples_to_show_pace(const LiveSource& source) {
    return source.pace == LiveSource::Pace::either
               ? static_cast<std::uint64_t>(std::min(3 * head_start_s(source) * source.info.sample_rate_hz, 0x1p60))
               : 0;
}

UtcTime start_of(const LiveSource& source) {
    const UtcTime seen = source.seen_at.utc;
    return source.info.start_time.value_or(
        time_after(seen, -to_double(source.seen_samples) / source.info.sample_rate_hz).value_or(seen));
}

} // namespace

Reception::Reception(const LiveSource& source, ReadClock clock)
    : ring(source.info, samples_to_show_pace(source)), source_(source), read_clock_(std::move(clock)),
      is_replay_(source.pace == LiveSource::Pace::replay), clock_(start_of(source), source.info.sample_rate_hz) {
    judge_pace(source.seen_samples, source.seen_at);
}

// The time for which the ring held a pipe up does not count, so a slow search does not hide a replay. A feeder that
// was fast only at its start is found out later.
void Reception::judge_pace(std::uint64_t end, Instant arrival) {
    const double least_speed = is_replay_ ? 1.25 : 2;
    const double taken_s = arrival.steady_s - source_.first_arrival.steady_s - held_up_s_;
    if (source_.pace == LiveSource::Pace::either)
        is_replay_ = to_double(std::max(end, source_.seen_samples)) / source_.info.sample_rate_hz >
                     least_speed * taken_s + head_start_s(source_);
}

bool Reception::publish(std::uint64_t end) {
    const Instant arrival = now();
    const bool has_more = end > ring.end();
    if (has_more)
        judge_pace(end, arrival);
    {
        const std::lock_guard lock(mutex_);
        faults_ = counted_;
        if (has_more && !is_replay_ && !source_.info.start_time)
            clock_.follow(end, arrival);
    }
    const bool is_going = ring.publish(end, is_replay_);
    if (is_replay_)
        held_up_s_ += now().steady_s - arrival.steady_s;
    return is_going;
}

bool Reception::append(const Recording& recording, IndexRange samples) {
    const RecordingInfo& info = source_.info;
    const std::uint64_t offset = info.group_bytes(ring.end());
    const std::uint64_t bytes = info.group_bytes(samples.size());
    for (std::uint64_t done = 0; done < bytes;) {
        ReadRequest request{info.group_bytes(samples.first) + done, {}, {}};
        for (std::size_t group = 0; group < info.channel_groups; ++group) {
            request.channel_groups.push_back(group);
            request.buffers.push_back(ring.room(group, offset + done, bytes - done));
        }
        std::vector<Gap> gaps = recording.read(request);
        std::ranges::sort(gaps, {}, &Gap::begin);
        for (const Gap& gap : gaps)
            ring.lose(gap.buffer, {offset + done + gap.begin, offset + done + gap.end});
        done += request.buffers.front().size();
    }
    return publish(ring.end() + samples.size());
}

bool Reception::append_lost(std::uint64_t samples) {
    const RecordingInfo& info = source_.info;
    for (std::size_t group = 0; group < info.channel_groups && samples > 0; ++group)
        ring.lose(group, {info.group_bytes(ring.end()), info.group_bytes(ring.end() + samples)});
    return publish(ring.end() + samples);
}

bool Reception::account_for_stall(std::uint64_t waiting) {
    if (is_replay_ || source_.info.start_time)
        return true;
    std::unique_lock lock(mutex_);
    const std::optional<std::uint64_t> lost = clock_.lost_in_stall(ring.end() + waiting, now());
    lock.unlock();
    const std::uint64_t byte_samples = source_.info.step_bits() % 8 == 0 ? 1 : 8;
    if (lost >= byte_samples) {
        count(&StreamFaults::overflows);
        append_lost(*lost / byte_samples * byte_samples);
    }
    return lost.has_value();
}

std::uint64_t Reception::samples_behind(std::uint64_t waiting) const {
    const double rate_hz = source_.info.sample_rate_hz;
    const std::uint64_t end = ring.end() + waiting;
    const double lag_s = source_.info.start_time ? now().steady_s - source_.seen_at.steady_s -
                                                       (to_double(end) - to_double(source_.seen_samples)) / rate_hz
                                                 : clock_.lag_s(end, now());
    return static_cast<std::uint64_t>(std::max(lag_s, 0.0) * rate_hz);
}

void Reception::finish(std::optional<std::string> failure) {
    publish(ring.end());
    ring.finish(std::move(failure));
}

void Reception::stop() {
    is_stopped_ = true;
    ring.stop();
}

UtcTime Reception::time_of(std::uint64_t sample) const {
    const std::lock_guard lock(mutex_);
    return clock_.time_of(sample);
}

StreamFaults Reception::faults() const {
    const std::uint64_t lost_samples = ring.lost_samples();
    const std::lock_guard lock(mutex_);
    StreamFaults faults = faults_;
    faults.lost_samples = lost_samples;
    return faults;
}

} // namespace ozma
