// Moves times from a telescope to the barycentre of the solar system, through ERFA.
#pragma once

#include "pipeline/core/utc_time.hpp"
#include "pipeline/input/sky_position.hpp"
#include "pipeline/input/target.hpp"

#include <map>

namespace ozma {

#ifdef OZMA_HAS_ERFA
inline constexpr bool has_erfa = true;
#else
inline constexpr bool has_erfa = false;
#endif

/// What a build without ERFA says.
inline constexpr const char* erfa_is_missing = "there are no barycentric periods and times, since this Ozma was built "
                                               "without ERFA; install liberfa-dev and build it again";

/// What must be added to the time of a signal at a telescope, in UTC, to give its time at the barycentre, in TDB.
/// Times count in seconds from `start`, through any leap second. It needs `has_erfa`.
class BarycentricDelay {
public:
    /// The position is for J2000.
    BarycentricDelay(UtcTime start, const Site& site, SkyPosition position)
        : start_(start), site_(site), position_(position) {}

    [[nodiscard]] double at(double time_s);
    /// By what fraction a period is longer at the barycentre.
    [[nodiscard]] double rate_at(double time_s);

private:
    [[nodiscard]] double at_knot(double knot);

    UtcTime start_;
    Site site_;
    SkyPosition position_;
    std::map<double, double> knots_; // the delays that have been computed, by the knot's number
};

} // namespace ozma
