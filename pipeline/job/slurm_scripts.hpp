#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

namespace ozma {

/// The first submits the others.
inline constexpr std::array slurm_script_names{"submit.sh", "unit.sbatch", "merge.sbatch"};

/// By name. They go beside the units, as does a folder of results that is named after `results_id`.
/// `output` takes the merged result, and is absolute or relative to them.
std::map<std::string, std::string> slurm_scripts(std::size_t units, std::uint32_t results_id,
                                                 const std::filesystem::path& program,
                                                 const std::filesystem::path& output);

} // namespace ozma
