// parse_time(), of utc_time.hpp.
#include "pipeline/names.hpp"
#include "pipeline/number.hpp"
#include "pipeline/utc_time.hpp"

#include <fmt/core.h>

#include <array>
#include <regex>

namespace ozma {
namespace {

constexpr std::size_t max_length = 64;

// Each field names the group of the pattern that holds it.
struct DatePattern {
    std::regex pattern;
    std::size_t year;
    std::size_t month;
    std::size_t day;
    bool either_order = false; // of day and month
};

// 0 if it is no month.
int month_number(const std::string& text) {
    constexpr std::array<std::string_view, 12> names{"january",   "february", "march",    "april",
                                                     "may",       "june",     "july",     "august",
                                                     "september", "october",  "november", "december"};
    const auto* const name = std::ranges::find_if(names, [&](std::string_view full) { return full.starts_with(text); });
    return name != names.end() ? static_cast<int>(name - names.begin()) + 1 : to_number<int>(text).value_or(0);
}

// From midnight UTC of the date that `clock` follows.
std::optional<double> clock_seconds(const std::string& clock) {
    static const std::regex pattern(R"((?:(?:[t_-]|,? +(?:at )?)(?:(\d\d?):(\d\d)(?::(\d\d))?|(\d\d)(\d\d)(\d\d)))"
                                    R"((?:[.,](\d+))?(?: ?([ap])m)?)? ?(?:z|utc?|gmt)?(?:([+-])(\d\d):?(\d\d)?)?)");
    std::smatch match;
    if (!std::regex_match(clock, match, pattern))
        return std::nullopt;
    const auto field = [&](std::size_t group) { return to_number<int>(match.str(group)).value_or(0); };
    const int hour = field(1) + field(4);
    const int minute = field(2) + field(5);
    const int second = field(3) + field(6);
    const bool has_seconds = match[3].matched || match[6].matched;
    if (hour > (match[8].matched ? 12 : 23) || minute > 59 || second > 60 || (match[7].matched && !has_seconds))
        return std::nullopt;
    constexpr int furthest_zone_hours = 14;
    if (field(10) > furthest_zone_hours || field(11) > 59)
        return std::nullopt;
    const int day_hour = match[8].matched ? hour % 12 + (match[8] == "p" ? 12 : 0) : hour;
    const int zone_minutes = (60 * field(10) + field(11)) * (match[9] == "-" ? -1 : 1);
    return 60 * (60 * day_hour + minute - zone_minutes) + second + to_number<double>("0." + match.str(7)).value_or(0);
}

} // namespace

UtcTime parse_time(std::string_view text) {
    static const std::array<DatePattern, 6> patterns{{
        {std::regex(R"(^(\d{4})[-/.](\d\d?)[-/.](\d\d?))"), 1, 2, 3},
        {std::regex(R"(^(\d{4})(\d\d)(\d\d))"), 1, 2, 3},
        {std::regex(R"(^(\d\d?)\.(\d\d?)\.(\d{4}))"), 3, 2, 1},
        {std::regex(R"(^(\d\d?)[-/](\d\d?)[-/](\d{4}))"), 3, 2, 1, true},
        {std::regex(R"(^(?:[a-z]+,? )?(\d\d?)[ -]([a-z]{3,})\.?[ -](\d{4}))"), 3, 2, 1},
        {std::regex(R"(^(?:[a-z]+,? )?([a-z]{3,})\.? (\d\d?),? (\d{4}))"), 3, 1, 2},
    }};
    const std::string lower = text.size() <= max_length ? lower_case(trimmed(text)) : "";
    for (const DatePattern& date : patterns) {
        std::smatch match;
        const auto seconds =
            std::regex_search(lower, match, date.pattern) ? clock_seconds(match.suffix()) : std::nullopt;
        if (!seconds)
            continue;
        int month = month_number(match.str(date.month));
        int day = to_number<int>(match.str(date.day)).value_or(0);
        if (date.either_order && month != day && month <= 12 && day <= 12)
            throw InputError(
                fmt::format("'{}' could have its day or its month first; write it like 2024-11-17T02:05:19Z", text));
        if (date.either_order && month > 12)
            std::swap(month, day);
        if (const auto time = time_from_date(to_number<int>(match.str(date.year)).value_or(0), month, day, *seconds))
            return *time;
    }
    throw InputError(fmt::format("'{}' is not a time from 1900 to 2199 written like 2024-11-17T02:05:19.5Z", text));
}

} // namespace ozma
