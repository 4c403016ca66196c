// GUPPI RAW, as GUPPI, PUPPI, VEGAS and Breakthrough Listen write it.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

/// For a GUPPI file named STEM.0000.raw, all of STEM.NNNN.raw that are there, in order. Otherwise just `path`.
std::vector<std::filesystem::path> guppi_sequence(const std::filesystem::path& path);

bool is_guppi(const File& file);

std::unique_ptr<Recording> open_guppi(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
