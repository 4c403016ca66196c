// How the pulse search shows in results and reports. SearchModule says what each function is for.
#pragma once

#include "pipeline/search/module.hpp"

namespace ozma::pulse {

struct Outcome;

/// What the groups of the pulse and the pulsar search both have.
void write_coverage(H5::Group& group, const Outcome& outcome);
void write(H5::Group& group, const SearchResult& result);
WorkSummary summarize(const SearchResult& result, const std::string& channels);
void describe(const report::Spectra& spectra, report::SearchFacts& searches);
void read_for_comparison(const ResultsReader& file, Comparable& comparable);

/// Single pulses as other programs list them, in order of time.
std::vector<ExtraFile> pulse_list_files();

} // namespace ozma::pulse
