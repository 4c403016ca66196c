#include "pipeline/utc_time.hpp"

#include "pipeline/number.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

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

std::optional<UtcTime> time_from_mjd(double day, double seconds) {
    const auto in_range = [](double mjd) {
        return mjd >= real((earliest - mjd_zero).count()) && mjd < real((latest - mjd_zero).count());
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
    return time_from_mjd(real((sys_days(date) - mjd_zero).count()), seconds);
}

std::optional<UtcTime> time_after(UtcTime time, double seconds) {
    const sys_days midnight = floor<days>(time);
    const std::optional<UtcTime> moved = time_from_mjd(real((midnight - mjd_zero).count()), seconds);
    return moved ? std::optional(*moved + (time - midnight)) : std::nullopt;
}

std::optional<UtcTime> nearest_gps_time(double week_s, UtcTime near) {
    constexpr sys_days a_sunday = 2000y / January / 2;
    constexpr double gps_lead_then_s = 13;
    const double lead_s =
        gps_lead_then_s + real(std::ranges::count_if(leap_days, [&](sys_days leap) { return leap <= near; }));
    const sys_days sunday = a_sunday + floor<weeks>(near - a_sunday);
    const double near_s = seconds_between(sunday, near);
    return time_after(sunday, near_s + std::remainder(week_s - lead_s - near_s, 7 * 86400));
}

double seconds_between(UtcTime earlier, UtcTime later) {
    const sys_seconds first = floor<seconds>(earlier);
    const sys_seconds second = floor<seconds>(later);
    return real((second - first).count()) + duration<double>((later - second) - (earlier - first)).count();
}

double to_mjd(UtcTime time) {
    const sys_days midnight = floor<days>(time);
    return real((midnight - mjd_zero).count()) + seconds_between(midnight, time) / 86400;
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
