#pragma once

#include <vector>

namespace ozma {

/// Adds each term to the sum in its place. Sums that are missing start at zero.
template <typename Sum, typename Term>
void add_to(std::vector<Sum>& sums, const std::vector<Term>& terms) {
    if (sums.size() < terms.size())
        sums.resize(terms.size());
    for (std::size_t i = 0; i < terms.size(); ++i)
        sums[i] += terms[i];
}

} // namespace ozma
