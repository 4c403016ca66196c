#pragma once

#include "pipeline/search/planned_search.hpp"

namespace ozma {

/// Makes only the mean spectrum and the waterfall, for a job whose searches do not. Where there are very many bins,
/// neighbours are merged, so that its size has a limit. It goes to the device if the search that it shares a pass with
/// has the tiles there anyway, or has stored spectra there in another form.
std::unique_ptr<Search> plan_overview(const StreamPlan& stream, const Search::Outline& next);

} // namespace ozma
