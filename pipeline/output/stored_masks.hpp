// What a search left out, as results.h5 keeps it.
#pragma once

#include "pipeline/output/results_reader.hpp"
#include "pipeline/result/result.hpp"

namespace H5 {
class Group;
}

namespace ozma {

/// Bins that a mask or a selection left out of one row of the mean spectrum, by their outer edges.
struct MaskedBand {
    std::size_t row = 0;
    Interval hz;
};

void add_masks(H5::Group& root, const SearchResult& result);

/// Empty also if the file stores no masks.
std::vector<MaskedBand> masked_bands(const ResultsReader& file);

} // namespace ozma
