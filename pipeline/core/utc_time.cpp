#include "pipeline/core/utc_time.hpp"
#include "pipeline/core/names.hpp"
#include "pipeline/core/number.hpp"

#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <regex>

namespace ozma {
namespace {

using namespace std::chrono;

constexpr sys_days mjd_zero = 1858y / November / 17;
constexpr sys_days earliest = 1900y / January / 1;
constexpr sys_days latest = 2200y / January / 1;

// The days that began just after a leap second.
constexpr std::array<sys_days, 5> leap_days{2006y / January / 1, 2009y / January / 1, 2012y / July / 1,
                                            2015y / July / 1, 2017y / January / 1};

// parse_time(), of utc_time.hpp.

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

std::optional<UtcTime> time_from_mjd(double day, double seconds) {
    const auto in_range = [](double mjd) {
        return mjd >= to_double((earliest - mjd_zero).count()) && mjd < to_double((latest - mjd_zero).count());
    };
    if (!in_range(day) || !in_range(day + seconds / 86400))
        return std::nullopt;
    const double whole_days = std::floor(day);
    const sys_days midnight = mjd_zero + days(static_cast<int>(whole_days));
    const double whole_s = std::floor(seconds);
    return midnight + std::chrono::seconds(static_cast<std::int64_t>(whole_s)) +
           round<nanoseconds>(duration<double>((day - whole_days) * 86400 + (seconds - whole_s)));
}

UtcTime after_elapsed(sys_days epoch, seconds elapsed) {
    sys_seconds time = epoch + elapsed;
    for (const sys_days leap : leap_days)
        if (epoch < leap && time > leap)
            time -= 1s;
    return time;
}

std::optional<UtcTime> time_from_date(int year_number, int month, int day, double seconds) {
    const year_month_day date = year(year_number) / month / day;
    if (month > 12 || day > 31 || !date.ok())
        return std::nullopt;
    return time_from_mjd(to_double((sys_days(date) - mjd_zero).count()), seconds);
}

std::optional<UtcTime> time_after(UtcTime time, double seconds) {
    const sys_days midnight = floor<days>(time);
    const std::optional<UtcTime> moved = time_from_mjd(to_double((midnight - mjd_zero).count()), seconds);
    return moved ? std::optional(*moved + (time - midnight)) : std::nullopt;
}

std::optional<UtcTime> nearest_gps_time(double week_s, UtcTime near) {
    constexpr sys_days a_sunday = 2000y / January / 2;
    constexpr double gps_lead_then_s = 13;
    const double lead_s =
        gps_lead_then_s + to_double(std::ranges::count_if(leap_days, [&](sys_days leap) { return leap <= near; }));
    const sys_days sunday = a_sunday + floor<weeks>(near - a_sunday);
    const double near_s = seconds_between(sunday, near);
    return time_after(sunday, near_s + std::remainder(week_s - lead_s - near_s, 7 * 86400));
}

double seconds_between(UtcTime earlier, UtcTime later) {
    const sys_seconds first = floor<seconds>(earlier);
    const sys_seconds second = floor<seconds>(later);
    return to_double((second - first).count()) + duration<double>((later - second) - (earlier - first)).count();
}

double to_mjd(UtcTime time) {
    const sys_days midnight = floor<days>(time);
    return to_double((midnight - mjd_zero).count()) + seconds_between(midnight, time) / 86400;
}

std::string format_time(UtcTime time) {
    const sys_days midnight = floor<days>(time);
    const year_month_day date(midnight);
    const hh_mm_ss clock(time - midnight);
    return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}Z", static_cast<int>(date.year()),
                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                       clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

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
