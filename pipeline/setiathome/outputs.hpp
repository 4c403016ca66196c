// How the MultiBeam search shows in results, reports and pictures. SearchModule says what each function is for.
#pragma once

#include "pipeline/search/module.hpp"

namespace ozma::multibeam {

std::vector<Picture> draw(const PictureContext& context, const SearchResult& result, std::span<const std::size_t> rows);
void write(H5::Group& group, const SearchResult& result);
WorkSummary summarize(const SearchResult& result, const std::string& channels);
void describe(const report::Spectra& spectra, report::SearchFacts& searches);

/// result.sah.
ExtraFile sah_file();

} // namespace ozma::multibeam
