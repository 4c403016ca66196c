// SigMF, as a pair of files or an archive.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

bool is_sigmf(const File& file);

std::unique_ptr<Recording> open_sigmf(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
