// GUPPI RAW, as GUPPI, PUPPI, VEGAS and Breakthrough Listen write it. Each coarse channel is a plane.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

bool is_guppi(const File& file);

std::unique_ptr<Recording> open_guppi(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
