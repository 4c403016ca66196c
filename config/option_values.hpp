// What the tables of options share.
#pragma once

#include "config/ranges.hpp"

#include <fmt/format.h>

namespace ozma {

/// Numbers are written with just the digits that give them back exactly.
template <typename T>
Words words_of(const T& value) {
    return {fmt::to_string(value)};
}

template <typename T>
Words words_of(const std::optional<T>& value) {
    return value ? words_of(*value) : Words{};
}

template <typename T, typename Write>
Words words_of(const std::vector<T>& values, Write write) {
    Words words(values.size());
    std::ranges::transform(values, words.begin(), write);
    return words;
}

template <typename Parse>
auto parse_each(const Words& words, Parse parse) {
    const Words items = items_of(words);
    std::vector<decltype(parse(items[0]))> values(items.size());
    std::ranges::transform(items, values.begin(), parse);
    return values;
}

/// Those that say what the recording is.
std::vector<JobOption> input_options();
/// Those that choose a part of it.
std::vector<JobOption> selection_options();
/// Those of the pulse search.
std::vector<JobOption> pulse_options();

} // namespace ozma
