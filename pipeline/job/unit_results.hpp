#pragma once

#include <filesystem>
#include <span>
#include <vector>

namespace ozma {

/// The results.h5 of each unit of one job, in order. A path is a unit's result, or a folder of them. Throws InputError,
/// naming what is missing, repeated or foreign.
std::vector<std::filesystem::path> results_of_all_units(std::span<const std::filesystem::path> paths);

} // namespace ozma
