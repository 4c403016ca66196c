#include "pipeline/input/sigmf/metadata.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/quantity.hpp"
#include "pipeline/input/overrides.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace ozma {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_depth = 64;
constexpr std::size_t max_values = 4'000'000;
constexpr std::uint64_t max_count = std::uint64_t{1} << 53;

// The library recurses when it copies or prints, and takes some 100 bytes for each value.
void check_size(std::string_view text) {
    std::size_t depth = 0;
    std::size_t values = 0;
    bool in_string = false;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        i += c == '\\' ? 1 : 0;
        in_string = in_string != (c == '"');
        const bool opens = !in_string && (c == '[' || c == '{');
        depth += opens ? 1 : 0;
        depth -= !in_string && (c == ']' || c == '}') && depth > 0 ? 1 : 0;
        values += opens || (!in_string && c == ',') ? 1 : 0;
        if (depth > max_depth)
            throw InputError(fmt::format("is nested more than {} deep", max_depth));
    }
    if (values > max_values)
        throw InputError(fmt::format("has more than {} values", max_values));
}

Json parse_json(std::string_view text) {
    check_size(text);
    try {
        return Json::parse(text, nullptr, true, true);
    } catch (const Json::exception& error) {
        const std::string_view what = error.what();
        throw InputError(fmt::format("is not JSON in UTF-8: {:.200}", what.substr(what.find("] ") + 2)));
    }
}

// Numbers may be written as text, with units, and null or "" is as good as nothing.
template <typename Parse>
auto field(const Json& object, const char* key, Parse parse) -> std::optional<decltype(parse(std::string()))> {
    const auto value = object.find(key);
    if (value == object.end() || value->is_null())
        return std::nullopt;
    const std::string text(trimmed(value->is_string() ? value->template get<std::string>() : value->dump()));
    try {
        return text.empty() ? std::nullopt : std::optional(parse(text));
    } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {:.300}", key, error.what()));
    }
}

std::optional<std::string> text_field(const Json& object, const char* key) {
    return field(object, key, [](const std::string& text) { return text; });
}

std::optional<std::uint64_t> count_field(const Json& object, const char* key, std::uint64_t least = 0,
                                         std::uint64_t most = max_count) {
    return field(object, key, [&](const std::string& text) { return parse_count(text, least, most); });
}

// Integers are scaled to +-1, as the sigmf Python package does.
void set_datatype(SigmfMetadata& metadata, const std::string& datatype) {
    const std::string name = lower_case(datatype);
    const std::size_t underscore = std::min(name.find('_'), name.size());
    const std::string order = name.substr(underscore);
    const unsigned bits = underscore > 2 ? to_number<unsigned>(name.substr(2, underscore - 2)).value_or(0) : 0;
    const bool floating = bits > 0 && name[1] == 'f' && (bits == 32 || bits == 64);
    const bool integer = bits > 0 && (name[1] == 'i' || name[1] == 'u') && (bits == 8 || bits == 16 || bits == 32);
    if (!(floating || integer) || (name[0] != 'c' && name[0] != 'r') ||
        (order != "_le" && order != "_be" && !(order.empty() && bits == 8)))
        throw InputError(
            fmt::format("core:datatype: '{:.40}' is not a SigMF type such as cf32_le, ri16_be or cu8", datatype));

    metadata.complex = name[0] == 'c';
    metadata.word = {Word::Kind::floating, bits, order == "_be"};
    if (integer) {
        const double half_range = std::exp2(bits - 1);
        metadata.word.kind = name[1] == 'i' ? Word::Kind::signed_integer : Word::Kind::unsigned_integer;
        metadata.word.zero = name[1] == 'i' ? 0 : half_range;
        metadata.word.scale = 1 / half_range;
    }
}

double time_step_s(std::string_view time) {
    const std::size_t point = time.rfind('.');
    if (point == std::string_view::npos || point < time.find(':'))
        return 1;
    const std::size_t end = std::min(time.find_first_not_of("0123456789", point + 1), time.size());
    return std::pow(10, -to_double(end - point - 1));
}

void set_captures(SigmfMetadata& metadata, const Json& list, const InputSettings& settings) {
    if (!list.is_null() && !list.is_array())
        throw InputError("captures: is not a list");
    std::vector<SigmfCapture>& captures = metadata.captures;
    for (const Json& capture : list) {
        if (!capture.is_object())
            throw InputError("captures: holds something that is not an object");
        captures.push_back({count_field(capture, "core:sample_start").value_or(0),
                            count_field(capture, "core:header_bytes").value_or(0),
                            count_field(capture, "core:global_index"),
                            stated_frequency(settings, [&] { return field(capture, "core:frequency", parse_hertz); }),
                            stated_time(settings, [&] { return field(capture, "core:datetime", parse_time); }),
                            time_step_s(text_field(capture, "core:datetime").value_or(""))});
    }
    std::ranges::stable_sort(captures, {}, &SigmfCapture::sample_start);
    // Writers differ on whether core:offset counts in sample_start.
    if (!captures.empty() && captures.front().sample_start < metadata.first_index)
        metadata.first_index = 0;
    for (SigmfCapture& capture : captures)
        capture.sample_start -= metadata.first_index;
    if (captures.empty() || captures.front().sample_start > 0)
        captures.insert(captures.begin(), SigmfCapture{});
}

} // namespace

std::string with_finite_numbers(std::string_view text) {
    constexpr std::array<std::string_view, 3> words{"NaN", "Infinity", "-Infinity"};
    std::string json;
    bool in_string = false;
    while (!text.empty()) {
        const auto* const word =
            std::ranges::find_if(words, [&](std::string_view one) { return text.starts_with(one); });
        const bool is_number = !in_string && word != words.end();
        const std::string_view next = is_number ? *word : text.substr(0, text.front() == '\\' ? 2 : 1);
        json += is_number ? "null" : next;
        in_string = in_string != (next == "\"");
        text.remove_prefix(next.size());
    }
    return json;
}

SigmfMetadata parse_sigmf_metadata(std::string_view text, const InputSettings& settings) {
    Json root = parse_json(text);
    if (!root.is_object() || !root["global"].is_object())
        throw InputError("has no \"global\" object, so it is not SigMF metadata");
    const Json& global = root["global"];
    const std::optional<std::string> datatype = text_field(global, "core:datatype");
    if (!datatype)
        throw InputError("has no core:datatype");

    SigmfMetadata metadata;
    set_datatype(metadata, *datatype);
    metadata.channels = count_field(global, "core:num_channels", 1, max_streams).value_or(1);
    metadata.sample_rate_hz = stated_rate(settings, [&] { return field(global, "core:sample_rate", parse_hertz); });
    metadata.dataset = text_field(global, "core:dataset").value_or("");
    if (metadata.dataset.find_first_of(std::string_view("/\\\0", 3)) != std::string::npos)
        throw InputError("core:dataset must be the name of a file in the same folder, not a path");
    metadata.metadata_only = field(global, "core:metadata_only", parse_switch).value_or(false);
    metadata.trailing_bytes = count_field(global, "core:trailing_bytes").value_or(0);
    metadata.first_index = count_field(global, "core:offset").value_or(0);
    set_captures(metadata, root["captures"], settings);
    return metadata;
}

} // namespace ozma
