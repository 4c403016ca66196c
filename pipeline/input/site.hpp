// Where telescopes stand.
#pragma once

#include "pipeline/input/target.hpp"

#include <optional>
#include <string_view>

namespace ozma {

struct Observatory {
    std::string_view name; ///< as PRESTO spells it
    int telescope_id = 0;  ///< SIGPROC's
    Site site{};
    std::string_view aliases{}; ///< in lower case, with commas between them
};

/// These are null if there is no such observatory. A name may be in any case.
const Observatory* observatory_named(std::string_view name);
const Observatory* observatory_with_id(int telescope_id);

/// Whether it lies near the Earth's surface. Headers have zeros where the site is unknown.
bool is_on_earth(const Site& site);

/// Reads an observatory's name, LATITUDE,LONGITUDE[,HEIGHT] in degrees north, degrees east and metres, or X,Y,Z in
/// metres. Throws InputError.
Site parse_site(std::string_view text);

} // namespace ozma
