#pragma once

#include "pipeline/setiathome/signal.hpp"

namespace ozma::multibeam {

/// SETI@home's grades: every signal of each result has a match in the other, at least half do, or fewer do.
enum class Similarity : std::uint8_t { strong, weak, none };

struct Comparison {
    Similarity similarity = Similarity::none;
    std::array<std::size_t, 2> signals{}; ///< in each result, the best of each kind included
    std::array<std::size_t, 2> matched{};
    std::size_t at_threshold = 0;         ///< matched signals that are so near a threshold that they need no match
    double worst_power = 0;               ///< the largest relative difference in peak_power between matches
    std::vector<std::string> differences; ///< a line for each signal without a match
};

/// The lines of `differences` call the two results A and B. Given the unit's `header`, a signal right at its threshold
/// needs no match.
Comparison compare(const SignalSet& a, const SignalSet& b, std::string_view header = {});

} // namespace ozma::multibeam
