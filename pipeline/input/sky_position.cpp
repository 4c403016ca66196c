#include "pipeline/input/sky_position.hpp"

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

std::string position_text(SkyPosition position) {
    constexpr long long day = 24LL * 3600 * 100;
    const long long ra = std::llround(position.ra_deg / 15 * 3600 * 100) % day; // hundredths of a second
    const long long dec = std::llround(std::abs(position.dec_deg) * 3600 * 10); // tenths of a second of arc
    return fmt::format("RA {:02}:{:02}:{:02}.{:02}, Dec {}{:02}:{:02}:{:02}.{} ({:.5f}°, {:+.5f}°)", ra / 360000,
                       ra / 6000 % 60, ra / 100 % 60, ra % 100, position.dec_deg < 0 ? '-' : '+', dec / 36000,
                       dec / 600 % 60, dec / 10 % 60, dec % 10, position.ra_deg, position.dec_deg);
}

} // namespace ozma
