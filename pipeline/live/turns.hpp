#pragma once

#include "pipeline/live/plan.hpp"

#include <condition_variable>
#include <mutex>

namespace ozma::live {

/// Where each of a plan's searches has got to. A long segment waits for the short ones within it, which list its strong
/// lines. In a replay, all segments go one at a time, in the order of their ends, so every run lists the same rows.
class Turns {
public:
    /// Keeps a reference to the plan.
    explicit Turns(const WatchPlan& plan) : plans_(plan.segments), next_(plans_.size()) {}

    /// Notes a search's next segment. Returns the first sample that any search may still read.
    std::uint64_t announce(std::size_t search, IndexRange segment) {
        const std::lock_guard lock(mutex_);
        next_[search] = segment;
        changed_.notify_all();
        std::uint64_t first = never;
        for (std::size_t i = 0; i < next_.size(); ++i)
            first = std::min(first, next_[i].first - std::min(next_[i].first, plans_[i].lookback()));
        return first;
    }

    std::uint64_t retire(std::size_t search) { return announce(search, {never, never}); }

    void wait(std::size_t search, bool is_replay) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] {
            for (std::size_t i = 0; i < next_.size(); ++i)
                if ((is_replay || (!plans_[search].is_short && plans_[i].module == plans_[search].module)) &&
                    std::pair(next_[i].end, i) < std::pair(next_[search].end, search))
                    return false;
            return true;
        });
    }

private:
    static constexpr std::uint64_t never = std::uint64_t{1} << 62;

    std::span<const SegmentPlan> plans_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<IndexRange> next_; // [search]
};

} // namespace ozma::live
