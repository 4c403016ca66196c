#pragma once

#include "pipeline/run/agreement.hpp"
#include "pipeline/setiathome/sah.hpp"
#include "pipeline/storage/unit_label.hpp"

namespace ozma {

/// One side of a comparison, in whichever forms it comes.
struct ComparedResult {
    std::optional<multibeam::Sah> sah{};
    std::optional<Comparable> result{};
    std::string job{}; ///< the settings that decide the result
    std::optional<UnitLabel> unit{};
    std::vector<std::string> faults{}; ///< where its forms contradict each other
};

/// From a result folder, a results.h5 or a result.sah. `name` stands for it in the faults. Throws InputError.
ComparedResult read_compared(const std::filesystem::path& path, const std::string& name);

} // namespace ozma
