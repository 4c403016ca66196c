// PRESTO's dedispersed time series: floats in NAME.dat, and their description in NAME.inf.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

bool is_presto(const File& file);
std::unique_ptr<Recording> open_presto(std::vector<File> files, const InputSettings& settings);

/// The same from an open pair.
std::unique_ptr<Recording> open_presto_pair(const File& description, File series, const InputSettings& settings);

} // namespace ozma
