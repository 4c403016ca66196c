#include "pipeline/input/target.hpp"

#include "pipeline/core/names.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/input/site.hpp"

namespace ozma {

std::optional<double> from_sexagesimal(std::string_view text) {
    const std::vector<std::string_view> fields = split(text, ':');
    double value = 0;
    double unit = 1;
    for (const std::string_view field : fields) {
        const std::optional<double> number = to_number<double>(field);
        if (!number || fields.size() != 3)
            return std::nullopt;
        value += std::abs(*number) * unit;
        unit /= 60;
    }
    return fields[0].starts_with('-') ? -value : value;
}

int telescope_id_of(std::string_view name) {
    const Observatory* const known = observatory_named(name);
    return known != nullptr ? known->telescope_id : 0;
}

} // namespace ozma
