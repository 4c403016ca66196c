// SIGPROC's filterbanks and dedispersed time series.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

bool is_fil(const File& file);
bool is_tim(const File& file);

/// For both kinds.
std::unique_ptr<Recording> open_fil(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
