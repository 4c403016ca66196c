#pragma once

#include "pipeline/input/page_buffer.hpp"
#include "pipeline/input/recording.hpp"

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

namespace ozma {

/// Keeps the latest samples that were read, so that tasks whose samples overlap read each only once.
///
///                 floor                              floor + capacity
///     ---------------|=======|...|======|............|---------------> bytes of one channel group
///        forgotten     held   not yet     not yet        too far ahead
///
/// A task takes what is held, reads the rest itself, and leaves a copy of what others may want. The floor is the
/// earliest byte that an unfinished task asks for. A task that reaches too far ahead waits for the floor to rise,
/// unless it is the oldest. What lies outside the ring is then read without being kept, so a small ring costs only a
/// second reading.
class SampleRing {
public:
    /// Holds `capacity_samples` of each of these channel groups. Keeps a reference to the recording.
    SampleRing(const Recording& recording, const std::set<std::size_t>& groups, std::uint64_t capacity_samples);

    /// Announces the next tasks by their first bytes, and the first byte that any later task may ask for.
    void expect(std::vector<std::uint64_t> first_bytes, std::uint64_t later_byte);

    /// One task's right to read, which ends with this object. Tasks must begin in order.
    class Turn {
    public:
        Turn(SampleRing& ring, std::size_t task) : ring_(ring), task_(task) {}
        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;
        ~Turn() { ring_.finish(task_); }

        /// Like Recording::read().
        [[nodiscard]] std::vector<Gap> read(const ReadRequest& request) const { return ring_.read(task_, request); }

    private:
        SampleRing& ring_;
        std::size_t task_;
    };

private:
    using Range = std::pair<std::uint64_t, std::uint64_t>; // first and end byte

    // Some bytes that one task has read, or is reading.
    struct Piece {
        Range range;
        bool is_ready = false;
        std::vector<Range> gaps{};
    };
    struct Group {
        PageBuffer ring;                                          // byte b lies at b % capacity
        std::map<std::uint64_t, std::shared_ptr<Piece>> pieces{}; // by their ends
    };
    // Bytes of one of a request's buffers, and the piece that holds or will hold some of them.
    struct Portion {
        std::size_t buffer;
        Range range;
        std::shared_ptr<Piece> piece;
    };
    struct Division {
        std::vector<Portion> held;
        std::map<Range, std::vector<Portion>> missing; // channel groups that lack the same bytes are read together
    };

    std::vector<Gap> read(std::size_t task, const ReadRequest& request);
    [[nodiscard]] std::uint64_t first_wanted_by_others(std::size_t task) const;
    Division divide(std::size_t task, const ReadRequest& request);
    void read_missing(const ReadRequest& request, std::span<const Portion> portions, std::vector<Gap>& gaps);
    void copy(const ReadRequest& request, std::size_t buffer, Range range, bool into_ring);
    void finish(std::size_t task);
    void raise_floor();

    const Recording& recording_;
    std::uint64_t capacity_;
    std::map<std::size_t, Group> groups_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::uint64_t floor_ = 0;
    std::vector<std::uint64_t> floors_; // [task]: the earliest byte of it and all after it; then that of later tasks
    std::vector<bool> begun_;           // [task]
    std::vector<bool> finished_;        // [task]
    std::size_t oldest_ = 0;            // that is unfinished
    std::exception_ptr failure_;
};

} // namespace ozma
