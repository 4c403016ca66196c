#pragma once

#include "pipeline/core/names.hpp"
#include "pipeline/input/formats.hpp"
#include "pipeline/input/headerless.hpp"

namespace ozma {

inline std::vector<Named<Format>> headerless_formats(bool with_real = true) {
    std::vector<Named<Format>> table;
    for (const FormatEntry& entry : formats())
        if (const auto samples = headerless_samples(entry.value); samples && (with_real || samples->complex))
            table.push_back({entry.name, entry.value});
    return table;
}

} // namespace ozma
