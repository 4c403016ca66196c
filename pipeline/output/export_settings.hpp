#pragma once

#include "pipeline/core/names.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace ozma {

/// The programs that a search can write files for.
enum class Export : std::uint8_t { presto, pulsarx, fetch };

inline constexpr std::array<Named<Export>, 3> export_names{
    {{"presto", Export::presto}, {"pulsarx", Export::pulsarx}, {"fetch", Export::fetch}}};

struct ExportSettings {
    std::vector<Export> programs{};
    std::vector<double> dms{}; ///< of PRESTO's series; if empty, those of the best candidates

    [[nodiscard]] bool has(Export program) const { return std::ranges::count(programs, program) > 0; }
};

} // namespace ozma
