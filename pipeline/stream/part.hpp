#pragma once

#include "pipeline/stream/selection.hpp"

namespace ozma {

/// One of `count` equal pieces of a job's work.
struct Part {
    std::size_t index = 0;
    std::size_t count = 1;
    bool is_unit = false; ///< its findings are to be merged, even if it is the only one

    [[nodiscard]] bool is_whole() const { return count == 1 && !is_unit; }
    /// Which of so many items in a row are this part's. If the items are too few, the first parts get them.
    [[nodiscard]] IndexRange of(std::size_t things) const {
        const auto start = [&](std::size_t part) {
            return things <= count ? std::min(part, things) : things / count * part + things % count * part / count;
        };
        return {start(index), start(index + 1)};
    }
};

/// The same indices, in ranges that rise and lie apart.
template <typename Range>
std::vector<Range> joined(std::vector<Range> ranges) {
    std::ranges::sort(ranges, {}, &Range::first);
    std::vector<Range> apart;
    for (const Range& range : ranges)
        if (!apart.empty() && range.first <= apart.back().end)
            apart.back().end = std::max(apart.back().end, range.end);
        else
            apart.push_back(range);
    return apart;
}

/// The samples that some work reads: for each channel group, ranges of bytes.
class Extents {
public:
    explicit Extents(const RecordingInfo& info) : info_(info), channel_groups_(info.channel_groups) {}

    void add(std::size_t channel_group, std::uint64_t first_sample, std::uint64_t samples) {
        const std::uint64_t first = info_.group_bytes(first_sample);
        channel_groups_[channel_group].push_back({first, first + info_.group_bytes(samples)});
    }

    [[nodiscard]] std::vector<IndexRange> of(std::size_t channel_group) const {
        return joined(channel_groups_[channel_group]);
    }

    [[nodiscard]] std::uint64_t bytes() const {
        std::uint64_t sum = 0;
        for (std::size_t channel_group = 0; channel_group < channel_groups_.size(); ++channel_group)
            for (const IndexRange& range : of(channel_group))
                sum += range.size();
        return sum;
    }

private:
    const RecordingInfo& info_;
    std::vector<std::vector<IndexRange>> channel_groups_;
};

} // namespace ozma
