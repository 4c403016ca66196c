#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ozma {

/// What was observed and with what, as far as the recording says.
struct Target {
    std::string name;
    std::optional<double> ra_hours;
    std::optional<double> dec_degrees;
    int telescope_id = 0; ///< SIGPROC's; 0 if unknown
};

/// The value of such as "-30:21:39.9", in units of its first field.
std::optional<double> from_sexagesimal(std::string_view text);

int telescope_id_of(std::string_view name);

} // namespace ozma
