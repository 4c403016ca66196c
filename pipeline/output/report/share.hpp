// How much of the data a search used, in its group of results.h5 and in the report.
#pragma once

#include "pipeline/output/hdf5.hpp"
#include "pipeline/output/report/facts.hpp"
#include "pipeline/stages/noise/data_share.hpp"

namespace ozma {

void add_share(H5::Group& group, const DataShare& share);

/// In fractions. A result that does not say counts as whole.
DataShare read_share(const ResultsReader& file, const std::string& search);

/// Adds a row to the report, if the search lost anything.
void describe_share(const ResultsReader& file, const std::string& search, report::SearchFacts& searches);

} // namespace ozma
