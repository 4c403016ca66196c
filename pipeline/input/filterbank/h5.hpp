// Breakthrough Listen's HDF5 filterbank files.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

bool is_h5(const File& file);

std::unique_ptr<Recording> open_h5(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
