// WAV and RF64, as SDR programs write I/Q, and KiwiSDR's files of many chunks.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

bool is_wav(const File& file);

std::unique_ptr<Recording> open_wav(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
