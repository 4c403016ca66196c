#pragma once

#include "pipeline/output/result_folder.hpp"

namespace ozma {

/// Bytes of samples in all streams together.
std::uint64_t sample_bytes(const RecordingInfo& info);

/// Prints what was searched and the best candidates.
void print_summary(const SearchResult& result, const ResultFolder& folder);

} // namespace ozma
