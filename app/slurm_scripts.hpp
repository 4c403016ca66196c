#pragma once

#include "pipeline/storage/unit_label.hpp"

#include <array>
#include <map>

namespace ozma {

/// The first submits the others.
inline constexpr std::array slurm_script_names{"submit.sh", "unit.sbatch", "merge.sbatch"};

/// By name. They go beside the units. `output` takes the merged result, and is absolute or relative to them.
std::map<std::string, std::string> slurm_scripts(const UnitLabel& job, const std::filesystem::path& program,
                                                 const std::filesystem::path& output);

} // namespace ozma
