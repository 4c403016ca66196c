// What the tables of options share.
#pragma once

#include "config/options.hpp"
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

/// Those that say what the recording is.
std::vector<JobOption> input_options();
/// Those that choose a part of it.
std::vector<JobOption> selection_options();
/// The output, and those of all searches.
std::vector<JobOption> search_options();
/// Those of the drift search.
std::vector<JobOption> drift_options();
/// Those of the pulse search.
std::vector<JobOption> pulse_options();
/// Those that say where and how the work is done.
std::vector<JobOption> running_options();

} // namespace ozma
