#include "pipeline/input/sky_position.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"

#include <fmt/core.h>

#include <cmath>

namespace ozma {

std::optional<SkyPosition> position_of(const Target& target) {
    if (!target.ra_hours || !target.dec_degrees || (*target.ra_hours == 0 && *target.dec_degrees == 0))
        return std::nullopt;
    const SkyPosition position{15 * *target.ra_hours, *target.dec_degrees};
    const bool is_possible = position.ra_deg >= 0 && position.ra_deg <= 360 && std::abs(position.dec_deg) <= 90;
    return is_possible ? std::optional(position) : std::nullopt;
}

double parse_right_ascension(std::string_view text) {
    const std::optional<double> hours = from_sexagesimal(text);
    const double degrees = hours ? 15 * *hours : to_number<double>(text).value_or(-1);
    if (degrees < 0 || degrees > 360)
        throw InputError(fmt::format("'{}' is not HH:MM:SS, or degrees from 0 to 360", text));
    return degrees;
}

double parse_declination(std::string_view text) {
    const std::optional<double> degrees = from_sexagesimal(text) ? from_sexagesimal(text) : to_number<double>(text);
    if (!degrees || std::abs(*degrees) > 90)
        throw InputError(fmt::format("'{}' is not DD:MM:SS, or degrees from -90 to 90", text));
    return *degrees;
}

std::string position_text(SkyPosition position) {
    constexpr long long day = 24LL * 3600 * 100;
    const long long ra = std::llround(position.ra_deg / 15 * 3600 * 100) % day; // hundredths of a second
    const long long dec = std::llround(std::abs(position.dec_deg) * 3600 * 10); // tenths of a second of arc
    return fmt::format("RA {:02}:{:02}:{:02}.{:02}, Dec {}{:02}:{:02}:{:02}.{} ({:.5f}°, {:+.5f}°)", ra / 360000,
                       ra / 6000 % 60, ra / 100 % 60, ra % 100, position.dec_deg < 0 ? '-' : '+', dec / 36000,
                       dec / 600 % 60, dec / 10 % 60, dec % 10, position.ra_deg, position.dec_deg);
}

} // namespace ozma
