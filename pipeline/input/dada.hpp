// PSRDADA voltages: a text header, then samples to the end of the file.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

bool is_dada(const File& file);

std::unique_ptr<Recording> open_dada(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
