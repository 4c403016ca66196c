#include "pipeline/utc_time.hpp"

#include "pipeline/error.hpp"
#include "pipeline/number.hpp"

#include <fmt/core.h>

#include <array>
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

} // namespace

nanoseconds to_nanoseconds(double seconds) {
    return round<nanoseconds>(duration<double>(seconds));
}

std::optional<UtcTime> time_from_mjd(double day, double seconds) {
    const auto in_range = [](double mjd) {
        return mjd >= real((earliest - mjd_zero).count()) && mjd < real((latest - mjd_zero).count());
    };
    if (!in_range(day) || !in_range(day + seconds / 86400))
        return std::nullopt;
    const double whole_days = std::floor(day);
    const sys_days midnight = mjd_zero + days(static_cast<int>(whole_days));
    return midnight + to_nanoseconds((day - whole_days) * 86400 + seconds);
}

UtcTime after_elapsed(sys_days epoch, seconds elapsed) {
    sys_seconds time = epoch + elapsed;
    for (const sys_days leap : leap_days)
        if (epoch < leap && time > leap)
            time -= 1s;
    return time;
}

UtcTime parse_time(std::string_view text) {
    static const std::regex pattern(
        R"((\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(\.\d+)?)?)? ?(?:Z|UTC|([+-])(\d\d):?(\d\d)?)?)",
        std::regex::icase);
    constexpr std::size_t max_length = 64;
    std::match_results<std::string_view::const_iterator> match;
    if (text.size() <= max_length && std::regex_match(text.begin(), text.end(), match, pattern)) {
        const auto field = [&](std::size_t index) { return to_number<int>(match.str(index)).value_or(0); };
        const year_month_day date = year(field(1)) / field(2) / field(3);
        const minutes zone = (hours(field(9)) + minutes(field(10))) * (match[8] == "-" ? -1 : 1);
        if (date.ok() && sys_days(date) >= earliest && sys_days(date) < latest && field(4) < 24 && field(5) < 60 &&
            field(6) <= 60)
            return sys_days(date) + hours(field(4)) + minutes(field(5)) + seconds(field(6)) - zone +
                   to_nanoseconds(to_number<double>(match.str(7)).value_or(0));
    }
    throw InputError(fmt::format("'{}' is not a time from 1900 to 2199 written like 2024-11-17T02:05:19.5Z", text));
}

std::string format_time(UtcTime time) {
    const sys_days midnight = floor<days>(time);
    const year_month_day date(midnight);
    const hh_mm_ss clock(time - midnight);
    return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}Z", static_cast<int>(date.year()),
                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                       clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

} // namespace ozma
