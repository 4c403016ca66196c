// A stream of samples that may never end. A thread receives it into a ring, and any stretch that the ring still holds
// can be read as a recording.
//
//     pipe, radio or UDP --> receiver --> ring --> window() --> a search, or a file of saved samples
//
// Samples are numbered from the stream's first. Lost ones keep their numbers, so the time axis has no jumps.
#pragma once

#include "pipeline/input/live/instant.hpp"
#include "pipeline/input/recording.hpp"
#include "pipeline/stream/selection.hpp"

#include <chrono>
#include <functional>

namespace ozma {

/// What only a radio is told. Its rate and frequency are those of InputSettings.
struct RadioSettings {
    std::optional<double> gain_db{};
    std::optional<double> ppm{};
};

/// What has gone wrong on the way to the ring, since the start.
struct StreamFaults {
    std::uint64_t lost_samples = 0; ///< of one stream, and the mean over the channel groups
    std::uint64_t lost_packets = 0;
    std::uint64_t late_packets = 0; ///< which came after their samples had been given up
    std::uint64_t repeated_packets = 0;
    std::uint64_t foreign_packets = 0;
    std::uint64_t overflows = 0; ///< that a radio reported, and stalls of a pipe that the clock showed

    bool operator==(const StreamFaults&) const = default;
};

/// Whether a name is soapy:ARGS or udp://ADDRESS:PORT, and so no file's.
bool is_live_address(const std::filesystem::path& name);

class LiveInput {
public:
    /// Opens the one source that the settings name, and waits until it has shown what its samples are. Returns null if
    /// `is_stopped` comes true first. Throws InputError.
    static std::unique_ptr<LiveInput> open(const InputSettings& settings, const RadioSettings& radio,
                                           const std::function<bool()>& is_stopped,
                                           const ReadClock& clock = read_system_clock);
    LiveInput(const LiveInput&) = delete;
    LiveInput& operator=(const LiveInput&) = delete;
    ~LiveInput();

    /// With the user's overrides, and no samples. The start time is the user's, the stream's own, or the clock's.
    [[nodiscard]] const RecordingInfo& info() const;
    /// Sizes the ring, in samples of each stream. All that has arrived since open() stays until the ring is full of
    /// later samples.
    void start(std::uint64_t ring_samples);
    /// Ends the stream with what has arrived. Any thread may call it.
    void stop();

    struct Arrived {
        IndexRange samples; ///< that the ring holds, and that will not change until they are overwritten
        bool has_ended = false;
        std::optional<std::string> failure{}; ///< why it ended, if that was not the stream's own end or stop()
        std::uint64_t backlog_end = 0;        ///< the samples before it stay for as long as it does
    };
    /// Returns once the samples before `end` have arrived, the stream has ended, or the time is up.
    Arrived wait_for(std::uint64_t end, std::chrono::milliseconds patience);

    /// Whether the samples come from a file, far sooner than they were taken. Such a source is made to wait. Any other
    /// overwrites the oldest samples. A pipe shows which it is within its first seconds of samples, and none of those
    /// is overwritten before then.
    [[nodiscard]] bool is_replay() const;
    /// Lets a replay overwrite the samples before this one.
    void release(std::uint64_t sample);

    /// Some samples that have arrived, with their own start time. Those that were lost, or have been overwritten since,
    /// are gaps. It refers to this object, and reads whole bytes, so the first must be a multiple of 8.
    [[nodiscard]] std::unique_ptr<Recording> window(IndexRange samples) const;
    [[nodiscard]] StreamFaults faults() const;

private:
    struct State;
    explicit LiveInput(std::unique_ptr<State> state);

    std::unique_ptr<State> state_;
};

} // namespace ozma
