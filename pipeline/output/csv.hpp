#pragma once

#include "pipeline/search/candidate.hpp"

#include <span>
#include <string>

namespace ozma {

/// The text of candidates.csv.
std::string candidates_csv(std::span<const Candidate> candidates);

} // namespace ozma
