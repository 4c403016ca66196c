// The recent samples of a stream, which one thread writes while others read.
//
//     overwritten | first ... published samples ... end | written ahead, in any order
//
// The samples lie in blocks, each [channel group][bytes]. A block that falls behind `first` is used again, unless a
// reader is still copying from it. So the writer never waits for a reader, and a reader never sees newer samples.
#pragma once

#include "pipeline/input/live/live_input.hpp"
#include "pipeline/input/page_buffer.hpp"

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

namespace ozma {

class LiveRing {
public:
    /// Until start(), the ring grows. The first `spared_samples` count as having come before start().
    LiveRing(const RecordingInfo& info, std::uint64_t spared_samples);

    // For the writer. Offsets count the bytes of one channel group from the stream's start, and are not yet published.

    /// Where the bytes from `offset` on go: `bytes` of them, or fewer at a block's end.
    [[nodiscard]] std::span<std::byte> room(std::size_t channel_group, std::uint64_t offset, std::uint64_t bytes);
    void write(std::size_t channel_group, std::uint64_t offset, std::span<const std::byte> bytes);
    /// A channel group's losses must come in order.
    void lose(std::size_t channel_group, IndexRange bytes) { new_losses_.emplace_back(channel_group, bytes); }
    /// Shows readers the samples before `end`, which are all written or lost. A replay waits for release(), and this
    /// returns false if stop() ends that wait.
    bool publish(std::uint64_t end, bool is_replay);
    void finish(std::optional<std::string> failure);
    [[nodiscard]] std::uint64_t end() const { return end_; }

    // For any thread.

    void start(std::uint64_t samples);
    /// Allocates the rest of a fast stream's ring, whose writer has no time for page faults. It may take seconds.
    void allocate_ahead();
    void release(std::uint64_t sample);
    void stop();
    LiveInput::Arrived wait_for(std::uint64_t end, std::chrono::milliseconds patience) const;
    /// As Recording::read(), from `offset` bytes later. Gaps read as zeros, or in spectra as NaN.
    [[nodiscard]] std::vector<Gap> read(std::uint64_t offset, const ReadRequest& request) const;
    /// The mean over the channel groups.
    [[nodiscard]] std::uint64_t lost_samples() const;

private:
    using Block = std::shared_ptr<PageBuffer>;

    [[nodiscard]] std::uint64_t bytes_of(std::uint64_t samples) const { return (samples * step_bits_ + 7) / 8; }
    [[nodiscard]] std::uint64_t samples_in(std::uint64_t all_groups_bytes) const;
    [[nodiscard]] std::size_t most_blocks() const;
    [[nodiscard]] std::uint64_t replay_limit() const;
    Block take_block(std::uint64_t number);
    void record_losses();
    void drop_oldest(bool is_replay);

    std::size_t channel_groups_;
    std::uint64_t step_bits_;
    double bytes_per_s_; // of all channel groups
    bool holds_spectra_;
    std::uint64_t block_samples_;
    std::size_t block_bytes_; // of one channel group

    // The writer's own.
    std::vector<std::pair<std::size_t, IndexRange>> new_losses_;

    // Only the writer changes blocks_ and end_, so it reads them without the lock.
    mutable std::mutex mutex_;
    mutable std::condition_variable changed_;
    std::map<std::uint64_t, Block> blocks_; // by number; one that is all lost is absent
    std::vector<Block> spare_blocks_;
    std::map<std::size_t, std::deque<IndexRange>> losses_; // bytes, by channel group
    std::uint64_t lost_bytes_ = 0;
    std::uint64_t first_ = 0;
    std::uint64_t end_ = 0;
    std::uint64_t capacity_;
    std::uint64_t backlog_end_;
    std::uint64_t released_ = 0;
    mutable std::uint64_t awaited_end_ = 0; // the least that any reader waits for
    bool has_started_ = false;
    bool is_stopped_ = false;
    bool has_ended_ = false;
    std::optional<std::string> failure_;
};

} // namespace ozma
