#pragma once

#include "pipeline/output/columns.hpp"

#include <span>
#include <string>

namespace ozma {

/// One row's text in each of candidate_columns().
std::vector<std::string> candidate_cells(const Candidate& candidate, const TableContext& context);

/// The text of candidates.csv.
std::string candidates_csv(std::span<const Candidate> candidates, const TableContext& context = {},
                           std::span<const ExtraColumn> extras = {});

/// What that text lists, whatever the order of its columns. Throws InputError.
std::vector<Candidate> parse_candidates_csv(std::string_view text);

} // namespace ozma
