#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ozma {

/// A place on the Earth: X, Y and Z from its centre, in metres (ITRF).
using Site = std::array<double, 3>;

/// Where a recording's times hold. Pulsar programs can move them away from the telescope.
enum class TimeFrame : std::uint8_t { topocentric, barycentric, pulsarcentric };

/// What was observed and with what, as far as the recording says.
struct Target {
    std::string name;
    std::optional<double> ra_hours;
    std::optional<double> dec_degrees;
    int telescope_id = 0; ///< SIGPROC's; 0 if unknown
    std::optional<Site> site{};
    TimeFrame time_frame = TimeFrame::topocentric;
};

/// The value of such as "-30:21:39.9", in units of its first field.
std::optional<double> from_sexagesimal(std::string_view text);

/// 0 if the name is unknown.
int telescope_id_of(std::string_view name);

} // namespace ozma
