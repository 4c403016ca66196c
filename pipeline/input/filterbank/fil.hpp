// SIGPROC filterbank files.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

bool is_fil(const File& file);

std::unique_ptr<Recording> open_fil(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
