#pragma once

#include "pipeline/result/result.hpp"

namespace ozma {

struct StoredUnit;

/// Changes only when a reader of the earlier layout would misread the new one.
inline constexpr int results_format_version = 1;

/// The bytes of results.h5, laid out as docs/outputs.md says.
std::vector<std::byte> results_hdf5(const SearchResult& result, const std::string& job_yaml,
                                    const StoredUnit* unit = nullptr);

/// These are false also if the file cannot be read.
bool is_of_pulse_search(const std::filesystem::path& results);
bool is_of_unit(const std::filesystem::path& results);

} // namespace ozma
