#pragma once

#include "pipeline/search/multibeam/signal.hpp"

namespace ozma::multibeam {

/// SETI@home's grades: every signal of each result has a match in the other, at least half do, or fewer do.
enum class Similarity : std::uint8_t { strong, weak, none };

struct Comparison {
    Similarity similarity = Similarity::none;
    std::array<std::size_t, 2> signals{}; ///< in each, the best ones included
    std::array<std::size_t, 2> matched{};
    double worst_power = 0;               ///< the largest relative difference in peak_power between matches
    std::vector<std::string> differences; ///< a line for each signal without a match
};

/// The lines call the two A and B.
Comparison compare(const Findings& a, const Findings& b);

} // namespace ozma::multibeam
