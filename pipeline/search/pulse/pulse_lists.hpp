// Single pulses as other programs list them, in order of time.
#pragma once

#include "pipeline/result/result.hpp"

namespace ozma {

/// Heimdall's .cand.
std::string heimdall_list(const SearchResult& result);

/// PRESTO's .singlepulse.
std::string presto_list(const SearchResult& result);

} // namespace ozma
