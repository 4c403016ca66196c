// Turns the names that users type into enumerators and back. A table's rows have a `name` and a `value`.
#pragma once

#include "pipeline/core/error.hpp"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ozma {

template <typename T>
struct Named {
    std::string_view name;
    T value;
};

inline std::string lower_case(std::string_view text) {
    std::string lower(text);
    std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    return lower;
}

inline std::string_view trimmed(std::string_view text, std::string_view padding = " \t\r\n") {
    text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
    return text.substr(0, text.find_last_not_of(padding) + 1);
}

inline std::string replaced(std::string_view text, std::string_view old_part, std::string_view new_part) {
    std::string result;
    std::size_t done = 0;
    for (std::size_t at = text.find(old_part); at != std::string::npos; at = text.find(old_part, done)) {
        result.append(text, done, at - done).append(new_part);
        done = at + old_part.size();
    }
    return result.append(text, done);
}

/// Such as "1 channel" or "8 channels".
inline std::string counted(std::uint64_t count, std::string_view noun) {
    return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

/// Appends those of `more` that the list lacks.
inline void add_once(std::vector<std::string>& list, const std::vector<std::string>& more) {
    for (const std::string& item : more)
        if (std::ranges::count(list, item) == 0)
            list.push_back(item);
}

/// The trimmed fields between separators. There is always one.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> fields;
    for (std::size_t start = 0; start <= text.size();) {
        const std::size_t end = std::min(text.find(separator, start), text.size());
        fields.push_back(trimmed(text.substr(start, end - start)));
        start = end + 1;
    }
    return fields;
}

template <typename Table>
std::string list_names(const Table& table) {
    std::string names;
    for (const auto& row : table)
        names.append(names.empty() ? "" : ", ").append(row.name);
    return names;
}

template <typename Table>
const auto& row_named(const Table& table, std::string_view name) {
    for (const auto& row : table)
        if (row.name == lower_case(name))
            return row;
    throw InputError("'" + std::string(name) + "' is not one of: " + list_names(table));
}

template <typename Table>
auto value_named(const Table& table, std::string_view name) {
    return row_named(table, name).value;
}

template <typename Table, typename T>
const auto& row_of(const Table& table, T value) {
    return *std::ranges::find_if(table, [&](const auto& row) { return row.value == value; });
}

template <typename Table, typename T>
std::string name_of(const Table& table, T value) {
    return std::string(row_of(table, value).name);
}

} // namespace ozma
