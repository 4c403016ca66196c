// Candidates in words and figures.
#pragma once

#include "pipeline/result/candidate.hpp"

#include <span>

namespace ozma::report {

/// Candidates, and how to show them.
struct Listing {
    std::span<const Candidate> candidates;
    std::vector<std::size_t> rows; ///< of those to be listed. Each goes by its row's number, from 1
    bool has_sky_frequencies = true;
    double resolution_hz = 1;
};

/// Its first page is there without scripts. table.js sorts, filters and pages the rest.
std::string table_html(const Listing& listing);

/// A candidate's heading and `caption`, above its panels. The table links to it.
std::string figure_html(const Listing& listing, std::size_t row, std::string_view caption,
                        std::string_view panels_html);

} // namespace ozma::report
