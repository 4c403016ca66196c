// How the pulsar search shows in its plan, results and reports. SearchModule says what the last three are for.
#pragma once

#include "pipeline/search/module.hpp"
#include "pipeline/search/pulse/findings.hpp"

namespace ozma::pulse {

/// Empty if the plan has no Fourier search.
std::optional<FourierOutcome> fourier_outcome(const RunPlan& planned);
std::string fourier_text(const FourierOutcome& fourier);

void write_pulsar(H5::Group& group, const SearchResult& result);
void describe_pulsar(const report::Spectra& spectra, report::SearchFacts& searches);
void read_pulsar_for_comparison(const ResultsReader& file, Comparable& comparable);

} // namespace ozma::pulse
