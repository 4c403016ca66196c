// For a source in the direction n, and a telescope that is at R from the barycentre and at s from the Sun:
//
//     time at the barycentre = UTC + (TT - UTC) + (TDB - TT) + n.R / c + (2 GM / c^3) ln((|s| + n.s) / 1 au)
//
// The last two terms are the Roemer and the Shapiro delay. UT1 is taken for UTC, which costs under 1.4 us. ERFA's model
// of the Earth's orbit is right to 14 km, or 45 us.
#include "pipeline/input/barycenter.hpp"

#include "pipeline/core/error.hpp"

#ifdef OZMA_HAS_ERFA
#include <erfa.h>
#include <erfam.h>
#endif

#include <algorithm>
#include <chrono>
#include <cmath>

namespace ozma {
namespace {

// The ephemeris takes 0.2 ms, so the delay runs straight between knots. A telescope accelerates by under 0.04 m/s^2,
// which bends the delay by under 7 ns between two.
constexpr double knot_s = 20;

#ifdef OZMA_HAS_ERFA

double exact_delay_s(UtcTime start, double time_s, const Site& site, SkyPosition position) {
    const auto midnight = std::chrono::floor<std::chrono::days>(start);
    const std::chrono::year_month_day date(midnight);
    const double start_days = seconds_between(midnight, start) / ERFA_DAYSEC;
    double leap_s = 0;
    eraDat(static_cast<int>(date.year()), static_cast<int>(static_cast<unsigned>(date.month())),
           static_cast<int>(static_cast<unsigned>(date.day())), start_days, &leap_s);

    // A Julian Date is `day` and one of these.
    const double day = julian_date_of_mjd_zero + to_mjd(midnight);
    const double ut = start_days + time_s / ERFA_DAYSEC;
    const double tt = ut + (leap_s + ERFA_TTMTAI) / ERFA_DAYSEC;
    const double tdb_lead_s = eraDtdb(day, tt, ut - std::floor(ut), std::atan2(site[1], site[0]),
                                      std::hypot(site[0], site[1]) / 1e3, site[2] / 1e3);

    double from_sun_au[2][3];
    double from_barycenter_au[2][3];
    eraEpv00(day, tt + tdb_lead_s / ERFA_DAYSEC, from_sun_au, from_barycenter_au);
    double sky_to_earth[3][3];
    eraC2t06a(day, tt, day, ut, 0, 0, sky_to_earth);
    double site_au[3] = {site[0] / ERFA_DAU, site[1] / ERFA_DAU, site[2] / ERFA_DAU};
    eraTrxp(sky_to_earth, site_au, site_au);
    eraPpp(from_sun_au[0], site_au, from_sun_au[0]);
    eraPpp(from_barycenter_au[0], site_au, from_barycenter_au[0]);

    double direction[3];
    eraS2c(position.ra_deg * ERFA_DD2R, position.dec_deg * ERFA_DD2R, direction);
    constexpr double at_limb_au = 1e-5; // |s| + n.s for a ray that grazes the Sun
    const double shapiro_au =
        ERFA_SRS * std::log(std::max(eraPm(from_sun_au[0]) + eraPdp(direction, from_sun_au[0]), at_limb_au));
    return leap_s + ERFA_TTMTAI + tdb_lead_s + (eraPdp(direction, from_barycenter_au[0]) + shapiro_au) * ERFA_AULT;
}

#else

double exact_delay_s(UtcTime /*start*/, double /*time_s*/, const Site& /*site*/, SkyPosition /*position*/) {
    throw InputError(erfa_is_missing);
}

#endif

} // namespace

double BarycentricDelay::at(double time_s) {
    const double knot = std::floor(time_s / knot_s);
    return std::lerp(at_knot(knot), at_knot(knot + 1), time_s / knot_s - knot);
}

double BarycentricDelay::rate_at(double time_s) {
    return (at(time_s + knot_s) - at(time_s - knot_s)) / (2 * knot_s);
}

double BarycentricDelay::at_knot(double knot) {
    const auto [entry, is_new] = knots_.try_emplace(knot);
    if (is_new)
        entry->second = exact_delay_s(start_, knot * knot_s, site_, position_);
    return entry->second;
}

} // namespace ozma
