// VLBI Data Interchange Format.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

bool is_vdif(const File& file);

std::unique_ptr<Recording> open_vdif(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
