// SETI@home MultiBeam work units.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

bool is_setiathome(const File& file);

std::unique_ptr<Recording> open_setiathome(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
