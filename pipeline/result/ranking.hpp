// Which candidates a reader is shown first. candidates.csv goes by sigma alone.
#pragma once

#include "pipeline/result/candidate.hpp"

#include <span>

namespace ozma {

/// Whether it has one of the flags that mark interference: rfi, zero_drift or dc.
bool is_interference(const Candidate& candidate);

/// Such as "3 of 7 are flagged as interference ...". Empty if none of the rows in `among` is.
std::string interference_text(std::span<const Candidate> candidates, std::span<const std::size_t> among);

/// Up to `count` of the rows in `among`, best first. The kinds take turns, so that a crowd of one cannot hide another,
/// and interference gets only the places that are left over.
std::vector<std::size_t> leading_rows(std::span<const Candidate> candidates, std::span<const std::size_t> among,
                                      std::size_t count);

/// All of `among`, for a table that shows `first_page` rows at first: the leading rows, and then the others. Each part
/// is in the rows' own order, with interference last.
std::vector<std::size_t> rows_to_list(std::span<const Candidate> candidates, std::span<const std::size_t> among,
                                      std::size_t first_page);

} // namespace ozma
