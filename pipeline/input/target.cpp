#include "pipeline/input/target.hpp"

#include "pipeline/core/names.hpp"
#include "pipeline/core/number.hpp"

#include <array>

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
    constexpr std::array<Named<int>, 14> ids{{{"arecibo", 1},
                                              {"ao", 1},
                                              {"parkes", 4},
                                              {"pks", 4},
                                              {"gbt", 6},
                                              {"gmrt", 7},
                                              {"effelsberg", 8},
                                              {"ata", 9},
                                              {"lofar", 11},
                                              {"vla", 12},
                                              {"chime", 20},
                                              {"fast", 21},
                                              {"mwa", 30},
                                              {"meerkat", 64}}};
    const auto* const known = std::ranges::find(ids, lower_case(name), &Named<int>::name);
    return known == ids.end() ? 0 : known->value;
}

} // namespace ozma
