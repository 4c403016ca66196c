#pragma once

#include "pipeline/result/result.hpp"

namespace ozma {

/// The drift candidates as turboSETI's .dat, for the tools that read it. The result must be of a drift search.
std::string hit_list(const SearchResult& result);

/// Whether this file is one of those, from Ozma.
bool is_own_hit_list(const std::filesystem::path& path);

} // namespace ozma
