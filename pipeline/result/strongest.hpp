// What --max-candidates does, for every search.
#pragma once

#include "pipeline/result/result.hpp"

namespace ozma {

/// Puts the most significant first, and drops all but `most`. Returns whether there were more.
bool keep_strongest(std::vector<Candidate>& candidates, std::size_t most);

/// Marks the result as truncated, with a warning.
void note_too_many_candidates(SearchResult& result, std::size_t most);

} // namespace ozma
