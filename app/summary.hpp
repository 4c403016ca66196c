#pragma once

#include "pipeline/output/result_folder.hpp"

namespace ozma {

/// Prints what was searched and the best candidates.
void print_summary(const SearchResult& result, const ResultFolder& folder);

} // namespace ozma
