#pragma once

#include "pipeline/input/target.hpp"

namespace ozma {

/// Where the telescope pointed, for the equinox that the recording uses.
struct SkyPosition {
    double ra_deg = 0;
    double dec_deg = 0;
};

/// Empty unless the recording has both angles, and they are possible. Two zeros are what programs write for none.
std::optional<SkyPosition> position_of(const Target& target);

/// These read sexagesimal hours or degrees, such as 05:34:31.9 and +22:00:52, or else decimal degrees. They return
/// degrees, and throw InputError.
double parse_right_ascension(std::string_view text);
double parse_declination(std::string_view text);

/// Such as "RA 05:34:31.90, Dec +22:00:52.0 (83.63292°, +22.01444°)".
std::string position_text(SkyPosition position);

} // namespace ozma
