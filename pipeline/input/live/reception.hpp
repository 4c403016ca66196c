// What a source is, and what it delivers its samples to.
#pragma once

#include "pipeline/input/live/live_ring.hpp"
#include "pipeline/input/live/stream_clock.hpp"

#include <atomic>

namespace ozma {

class Reception;

/// What every source is opened with.
struct SourceRequest {
    const InputSettings& settings;
    const std::function<bool()>& is_stopped;
    const ReadClock& clock;
};

class LiveSource {
public:
    enum class Pace : std::uint8_t { real_time, replay, either };

    LiveSource() = default;
    LiveSource(const LiveSource&) = delete;
    LiveSource& operator=(const LiveSource&) = delete;
    virtual ~LiveSource() = default;

    /// Delivers samples until the stream ends or is stopped. Throws if the source fails.
    virtual void receive(Reception& reception) = 0;
    /// As Recording's. Any thread may call it.
    [[nodiscard]] virtual std::vector<std::string> warnings_from_reading() const { return {}; }

    /// Without a start time, the clock gives one.
    RecordingInfo info;
    Pace pace = Pace::real_time;
    Instant first_arrival;
    /// While the source was being opened, so many samples had come by this time.
    std::uint64_t seen_samples = 0;
    Instant seen_at;
    std::uint64_t record_samples = 1; ///< which come all at once
};

class Reception {
public:
    Reception(const LiveSource& source, ReadClock clock);

    // For the source.

    [[nodiscard]] Instant now() const { return read_clock_(); }
    [[nodiscard]] bool is_stopped() const { return is_stopped_; }
    /// Shows readers the samples before `end`. Returns false if the stream was stopped while it waited.
    bool publish(std::uint64_t end);
    /// Publishes some samples of a recording, next in the stream. The first must start a byte.
    bool append(const Recording& recording, IndexRange samples);
    /// Publishes lost samples, next in the stream. They must be whole bytes.
    bool append_lost(std::uint64_t samples);
    /// Gives the stream a gap if it has stalled, and `waiting` samples have now come late. Returns false if they should
    /// wait for more to show whether it catches up.
    bool account_for_stall(std::uint64_t waiting);
    /// How far the stream would be behind the clock with `waiting` more samples.
    [[nodiscard]] std::uint64_t samples_behind(std::uint64_t waiting) const;
    void count(std::uint64_t StreamFaults::*fault, std::uint64_t more = 1) { counted_.*fault += more; }
    void finish(std::optional<std::string> failure);

    // For any thread.

    void stop();
    [[nodiscard]] bool is_replay() const { return is_replay_; }
    [[nodiscard]] UtcTime time_of(std::uint64_t sample) const;
    [[nodiscard]] StreamFaults faults() const;

    LiveRing ring;

private:
    void judge_pace(std::uint64_t end, Instant arrival);

    const LiveSource& source_;
    ReadClock read_clock_;
    std::atomic<bool> is_stopped_ = false;
    std::atomic<bool> is_replay_;
    double held_up_s_ = 0; // by the ring
    StreamFaults counted_; // the source's own copy, so that counting takes no lock

    mutable std::mutex mutex_; // for changes to those below, and for other threads' reading
    StreamClock clock_;
    StreamFaults faults_;
};

} // namespace ozma
