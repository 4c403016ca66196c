// How the peaks search shows in results, reports and pictures. SearchModule says what each function is for.
#pragma once

#include "pipeline/search/module.hpp"

namespace ozma::peaks {

std::vector<Picture> draw(const PictureContext& context, const SearchResult& result, std::span<const std::size_t> rows);
void describe(const report::Spectra& spectra, report::SearchFacts& searches);

} // namespace ozma::peaks
