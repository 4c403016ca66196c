#pragma once

#include "pipeline/live/segment_search.hpp"

namespace ozma::live {

/// Runs the plan's searches until the stream ends or `is_stopped`, and keeps the folder's status and report up to date.
/// Returns the last status. If the source or a search fails, it throws once the folder is whole.
Status watch_stream(WatchParts& parts, const std::function<std::vector<std::string>()>& warnings,
                    const std::function<bool()>& is_stopped);

} // namespace ozma::live
