#include "pipeline/stream/ranges.hpp"

#include "pipeline/core/quantity.hpp"
#include "pipeline/input/recording.hpp"

#include <fmt/format.h>

#include <cmath>

namespace ozma {

Words items_of(const Words& words) {
    Words items;
    for (const std::string& word : words)
        for (const std::string_view item : split(word, ','))
            items.emplace_back(item);
    return items;
}

IndexRange parse_channels(std::string_view text) {
    const std::vector<std::string_view> ends = split(text, '-');
    if (ends.size() > 2 || ends.front().empty() || ends.back().empty())
        throw InputError(fmt::format("'{}' is not understood; write it like 7 or 0-3", text));
    const std::uint64_t first = parse_count(ends.front(), 0, max_streams - 1);
    return {first, parse_count(ends.back(), first, max_streams - 1) + 1};
}

std::string channels_text(IndexRange range) {
    return range.first + 1 == range.end ? fmt::to_string(range.first)
                                        : fmt::format("{}-{}", range.first, range.end - 1);
}

Interval parse_interval(std::string_view text, ParseQuantity parse) {
    const std::vector<std::string_view> ends = split(text, ':');
    if (ends.size() != 2)
        throw InputError(fmt::format("'{}' is not a range; write its two ends with a colon between them", text));
    Interval interval;
    interval.low = ends[0].empty() ? interval.low : parse(ends[0]);
    interval.high = ends[1].empty() ? interval.high : parse(ends[1]);
    const auto has_unit = [](std::string_view end) {
        return std::isalpha(static_cast<unsigned char>(end.back())) != 0;
    };
    if (!ends[0].empty() && !ends[1].empty() && !has_unit(ends[0]) && has_unit(ends[1]) && interval.low != 0)
        throw InputError(fmt::format("'{}' has a unit at one end only, which is ambiguous; give it at both", text));
    if (interval.low > interval.high)
        throw InputError(fmt::format("'{}' ends before it starts; give the lower end first", text));
    return interval;
}

Interval parse_interval(const Words& words, ParseQuantity parse) {
    return parse_interval(fmt::to_string(fmt::join(words, ":")), parse);
}

std::string interval_text(Interval interval) {
    const auto end = [](double value) { return std::isinf(value) ? std::string() : fmt::to_string(value); };
    return end(interval.low) + ":" + end(interval.high);
}

} // namespace ozma
