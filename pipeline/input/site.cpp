#include "pipeline/input/site.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/names.hpp"
#include "pipeline/core/number.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace ozma {
namespace {

// The positions are those that pulsar timing uses, to the metre, which light crosses in 3 ns.
constexpr std::array<Observatory, 17> observatories{{
    {"Arecibo", 1, {2390487, -5564731, 1994721}, "ao"},
    {"Ooty", 2, {1442713, 6087045, 1251052}, "ort"},
    {"Nancay", 3, {4324166, 165927, 4670133}, "ncy,nrt"},
    {"Parkes", 4, {-4554232, 2816759, -3454036}, "pks,murriyang"},
    {"Jodrell", 5, {3822626, -154105, 5086486}, "jb,jodrell bank,lovell"},
    {"GBT", 6, {882589, -4924872, 3943729}, "gb,green bank"},
    {"GMRT", 7, {1657059, 5797913, 2073027}, "ugmrt"},
    {"Effelsberg", 8, {4033947, 486991, 4900431}, "eff"},
    {"ATA", 9, {-2524263, -4123530, 4147966}, "hcro"},
    {"SRT", 10, {4865183, 791923, 4035137}, "sardinia"},
    {"LOFAR", 11, {3826577, 461023, 5064893}},
    {"VLA", 12, {-1601192, -5041981, 3554871}, "jvla,evla"},
    {"CHIME", 20, {-2059166, -3621303, 4814304}},
    {"FAST", 21, {-1668557, 5506838, 2744934}},
    {"MWA", 30, {-2559454, 5095372, -2849057}},
    {"MeerKAT", 64, {5109360, 2006853, -3238948}},
    {"KAT-7", 65, {5109943, 2003651, -3239908}, "k7"},
}};

// The WGS 84 ellipsoid.
constexpr double equator_radius_m = 6378137;
constexpr double flattening = 1 / 298.257223563;

Site site_at(double latitude_deg, double longitude_deg, double height_m) {
    constexpr double squared_eccentricity = flattening * (2 - flattening);
    const double latitude = latitude_deg * std::numbers::pi / 180;
    const double longitude = longitude_deg * std::numbers::pi / 180;
    const double normal_m = equator_radius_m / std::sqrt(1 - squared_eccentricity * std::pow(std::sin(latitude), 2));
    const double from_axis_m = (normal_m + height_m) * std::cos(latitude);
    return {from_axis_m * std::cos(longitude), from_axis_m * std::sin(longitude),
            (normal_m * (1 - squared_eccentricity) + height_m) * std::sin(latitude)};
}

} // namespace

const Observatory* observatory_named(std::string_view name) {
    const std::string lower = lower_case(trimmed(name));
    for (const Observatory& observatory : observatories)
        if (!lower.empty() &&
            (lower == lower_case(observatory.name) || std::ranges::count(split(observatory.aliases, ','), lower) > 0))
            return &observatory;
    return nullptr;
}

const Observatory* observatory_with_id(int telescope_id) {
    const auto* const known = std::ranges::find(observatories, telescope_id, &Observatory::telescope_id);
    return known == observatories.end() ? nullptr : known;
}

bool is_on_earth(const Site& site) {
    constexpr double reach_m = 60e3; // the poles are 21 km nearer to the centre, and balloons fly at 40 km
    return std::abs(std::hypot(site[0], site[1], site[2]) - equator_radius_m) < reach_m;
}

Site parse_site(std::string_view text) {
    if (const Observatory* const known = observatory_named(text))
        return known->site;
    const std::vector<std::string_view> fields = split(text, ',');
    std::vector<double> numbers;
    for (const std::string_view field : fields)
        if (const std::optional<double> number = to_number<double>(field))
            numbers.push_back(*number);
    if (numbers.size() != fields.size() || numbers.size() < 2 || numbers.size() > 3)
        throw InputError(fmt::format("'{}' is not LATITUDE,LONGITUDE[,HEIGHT], X,Y,Z, or one of: {}", text,
                                     list_names(observatories)));
    numbers.resize(3);
    const bool are_angles = std::abs(numbers[0]) <= 90 && std::abs(numbers[1]) <= 360;
    const Site site =
        are_angles ? site_at(numbers[0], numbers[1], numbers[2]) : Site{numbers[0], numbers[1], numbers[2]};
    if (!is_on_earth(site))
        throw InputError(fmt::format("'{}' is no place on the Earth; give degrees north, degrees east and perhaps the "
                                     "height in metres, or X,Y,Z in metres",
                                     text));
    return site;
}

} // namespace ozma
