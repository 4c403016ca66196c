// Reads a recording again around its best candidates, to show what they look like. docs/report.md gives the rules.
#pragma once

#include "pipeline/result/result.hpp"
#include "pipeline/stream/search_settings.hpp"

namespace ozma::pictures {

/// Pictures of `count` candidates. With no count, of the usual number, less those that would take too long.
std::vector<Picture> pictures_of(const SearchResult& result, const Recording& recording, const SearchSettings& settings,
                                 std::optional<std::size_t> count, const Observer& observer = {});

/// Pictures of tracks, which need not have been found in this recording. Those that do not fit in memory are left out.
std::vector<Picture> pictures_of_tracks(std::span<const Candidate> tracks, const Recording& recording,
                                        const SearchSettings& settings);

} // namespace ozma::pictures
