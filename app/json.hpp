// What the commands' --json outputs share.
#pragma once

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <optional>

namespace ozma {

using Json = nlohmann::ordered_json;

template <typename T>
Json json_if(bool applies, const T& value) {
    return applies ? Json(value) : Json();
}

/// Bytes that are not UTF-8, as a header may hold, are replaced.
inline void print_json(const Json& value) {
    fmt::print("{}\n", value.dump(2, ' ', false, Json::error_handler_t::replace));
}

} // namespace ozma
