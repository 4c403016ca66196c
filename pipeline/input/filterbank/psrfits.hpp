// PSRFITS in search mode.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

/// Any FITS file, so that one of another kind is told what it lacks.
bool is_psrfits(const File& file);
std::unique_ptr<Recording> open_psrfits(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
