// report.html, drawn from results.h5 alone. docs/report.md says what it shows.
#pragma once

#include "pipeline/output/report/cuts.hpp"
#include "pipeline/output/results_reader.hpp"

namespace ozma::report {

struct Report {
    std::string html;
    std::size_t candidates = 0;
    std::size_t listed = 0; ///< those that pass the cuts
};

/// With no number of `pictures`, it has the usual number or as many as the file holds. Throws InputError.
Report report_of(const ResultsReader& file, const Cuts& cuts = {}, std::optional<std::size_t> pictures = {});

} // namespace ozma::report
