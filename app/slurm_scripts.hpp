#pragma once

#include "pipeline/storage/unit_label.hpp"

#include <map>

namespace ozma {

/// By name: submit.sh, and the two batch scripts that it submits. They go beside the units. `output` takes the merged
/// result, and is absolute or relative to them.
std::map<std::string, std::string> slurm_scripts(const UnitLabel& job, const std::filesystem::path& program,
                                                 const std::filesystem::path& output);

} // namespace ozma
