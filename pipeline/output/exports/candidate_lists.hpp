// Candidates as the programs that fold and classify them list them, most significant first.
#pragma once

#include "pipeline/result/result.hpp"

#include <filesystem>
#include <span>
#include <string>

namespace ozma {

/// The periodic rows, for psrfold_fil --candfile.
std::string pulsarx_list(const SearchResult& result);

/// The single pulses, for your_candmaker.py, which makes FETCH's pictures from the recording's `files`.
std::string fetch_list(const SearchResult& result, std::span<const std::filesystem::path> files);

} // namespace ozma
