#pragma once

#include "pipeline/result/result.hpp"

namespace ozma {

/// The metadata of a searched SigMF recording, with its candidates among the annotations. Unless `beside_data`, they
/// say that they come with no samples.
std::string annotated_sigmf(const SearchResult& result, bool beside_data);

} // namespace ozma
