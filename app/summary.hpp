#pragma once

#include "pipeline/output/result_folder.hpp"
#include "pipeline/storage/unit_label.hpp"

namespace ozma {

/// Prints what was searched and the best candidates.
void print_summary(const SearchResult& result, const ResultFolder& folder);

/// The same for one unit, whose candidates a merge may yet join or add to.
void print_unit_summary(const SearchResult& result, const UnitLabel& label, const ResultFolder& folder);

} // namespace ozma
