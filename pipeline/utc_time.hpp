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

/// The time `elapsed` seconds after `epoch`, counting the leap seconds since 2000.
UtcTime after_elapsed(std::chrono::sys_days epoch, std::chrono::seconds elapsed);

std::chrono::nanoseconds to_nanoseconds(double seconds);

/// Reads ISO 8601, such as 2024-11-17T02:05:19.78Z. A time with no zone is UTC. Throws InputError.
UtcTime parse_time(std::string_view text);

/// ISO 8601 with nine decimals.
std::string format_time(UtcTime time);

} // namespace ozma
