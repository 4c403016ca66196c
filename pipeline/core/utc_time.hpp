#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace ozma {

/// Counts like Unix time: every day has 86400 seconds.
using UtcTime = std::chrono::sys_time<std::chrono::nanoseconds>;

/// `seconds` after the start of a Modified Julian Day. Empty outside the years 1900 to 2200.
std::optional<UtcTime> time_from_mjd(double day, double seconds);

inline constexpr double julian_date_of_mjd_zero = 2400000.5;

/// The time `elapsed` seconds after `epoch`, counting the leap seconds since 2000.
UtcTime after_elapsed(std::chrono::sys_days epoch, std::chrono::seconds elapsed);

/// Empty unless the date exists and lies in those years.
std::optional<UtcTime> time_from_date(int year, int month, int day, double seconds);

/// Empty outside those years.
std::optional<UtcTime> time_after(UtcTime time, double seconds);

/// The time, within half a week of `near`, at which GPS counted `week_s` seconds into its week.
std::optional<UtcTime> nearest_gps_time(double week_s, UtcTime near);

double seconds_between(UtcTime earlier, UtcTime later);
double to_mjd(UtcTime time);

/// Reads ISO 8601, such as 2024-11-17T02:05:19.78Z, and other spellings that can mean only one time, such as
/// 17 Nov 2024 2:05 AM. A time with no zone is UTC. Throws InputError.
UtcTime parse_time(std::string_view text);

/// ISO 8601 with nine decimals.
std::string format_time(UtcTime time);

} // namespace ozma
