#pragma once

#include "pipeline/core/names.hpp"
#include "pipeline/input/formats.hpp"
#include "pipeline/input/headerless.hpp"

namespace ozma {

/// Those that `ozma simulate` writes and that exported kernels read.
inline std::vector<Named<Format>> headerless_formats() {
    std::vector<Named<Format>> table;
    for (const FormatEntry& entry : formats())
        if (const auto samples = headerless_samples(entry.value); samples && samples->complex)
            table.push_back({entry.name, entry.value});
    return table;
}

} // namespace ozma
