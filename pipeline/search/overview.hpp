#pragma once

#include "pipeline/search/planned_search.hpp"

namespace ozma {

/// Makes only the mean spectrum and the waterfall, for a job whose searches do not. Where there are very many bins,
/// neighbours are merged, so that its size has a limit. It goes to the device only if the tiles are there anyway.
std::unique_ptr<Search> plan_overview(const StreamPlan& stream, bool tiles_are_uploaded);

} // namespace ozma
