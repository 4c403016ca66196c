#pragma once

#include "pipeline/core/observer.hpp"
#include "pipeline/storage/unit_label.hpp"

#include <array>
#include <filesystem>

namespace ozma {

struct Verdict {
    std::vector<std::string> differences; ///< empty if the results agree; they are called A and B
    std::string summary;
    std::optional<UnitLabel> unit; ///< if both are results of that one
};

/// Each path is a result folder, a results.h5 or a result.sah. Throws InputError.
Verdict compare_results(const std::array<std::filesystem::path, 2>& paths, const Observer& observer);

} // namespace ozma
