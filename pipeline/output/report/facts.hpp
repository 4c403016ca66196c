// What a results.h5 says of its search, in words.
#pragma once

#include "pipeline/output/report/html.hpp"
#include "pipeline/output/report/spectra.hpp"

namespace ozma::report {

/// The source's name, or else the recording's.
std::string title_of(const ResultsReader& file);

/// The finest bins of any of its searches.
double resolution_hz(const Spectra& spectra);

Facts what_was_searched(const Spectra& spectra);
Facts sensitivity(const Spectra& spectra);
Facts what_was_masked(const Spectra& spectra);

} // namespace ozma::report
