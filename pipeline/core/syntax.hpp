#pragma once

#include <algorithm>
#include <cstdint>
#include <fmt/format.h>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ozma {

/// Values as they were typed.
using Words = std::vector<std::string>;

enum class Form : std::uint8_t { flag, value, repeated, positional, positionals };

/// How a setting is written on a command line.
struct Syntax {
    std::string_view name; ///< with "-" between words
    Form form = Form::value;
    std::string_view value_name{}; ///< shells complete FILE and DIR with paths
    std::string help{};
    char letter = 0;          ///< for a short form
    std::string_view alias{}; ///< another name, on the command line only
    Words choices{};          ///< for shells to offer

    [[nodiscard]] bool is_positional() const { return form == Form::positional || form == Form::positionals; }
    [[nodiscard]] bool is_list() const { return form == Form::repeated || form == Form::positionals; }
    [[nodiscard]] bool takes_path() const { return value_name == "FILE" || value_name == "DIR"; }
};

/// With the names in a table as its choices.
template <typename Table>
Syntax offering(const Table& table, Syntax syntax) {
    for (const auto& row : table)
        syntax.choices.emplace_back(row.name);
    return syntax;
}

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

/// The one of `names`, which must not be empty, that was most likely meant.
std::string nearest_name(std::string_view unknown, const Words& names);

} // namespace ozma
