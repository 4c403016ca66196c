// Lists and ranges as people type them. Each parser throws InputError for anything else.
#pragma once

#include "pipeline/core/syntax.hpp"
#include "pipeline/stream/selection.hpp"

namespace ozma {

/// The items of all words, which commas separate too.
Words items_of(const Words& words);

template <typename Parse>
auto parse_each(const Words& words, Parse parse) {
    const Words items = items_of(words);
    std::vector<decltype(parse(items[0]))> values(items.size());
    std::ranges::transform(items, values.begin(), parse);
    return values;
}

/// Such as 7 or 0-3, with both ends included.
IndexRange parse_channels(std::string_view text);
std::string channels_text(IndexRange range);

using ParseQuantity = double (*)(std::string_view);

/// LOW:HIGH, of which either may be left out.
Interval parse_interval(std::string_view text, ParseQuantity parse);
/// The same, or a list of its two ends.
Interval parse_interval(const Words& words, ParseQuantity parse);
std::string interval_text(Interval interval);

} // namespace ozma
