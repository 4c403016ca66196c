// How the drift search shows in results, reports and pictures. SearchModule says what each function is for.
#pragma once

#include "pipeline/search/module.hpp"

namespace ozma::drift {

std::vector<Picture> draw(const PictureContext& context, const SearchResult& result, std::span<const std::size_t> rows);
void write(H5::Group& group, const SearchResult& result);
void describe(const report::Spectra& spectra, report::SearchFacts& searches);
void read_for_comparison(const ResultsReader& file, Comparable& comparable);

/// The candidates as turboSETI's .dat, for the tools that read it.
ExtraFile hit_list_file();

/// Pictures of tracks, which need not have been found in this recording. Those that do not fit in memory are left out.
std::vector<Picture> pictures_of_tracks(std::span<const Candidate> tracks, const Recording& recording,
                                        const SearchSettings& settings);

} // namespace ozma::drift
