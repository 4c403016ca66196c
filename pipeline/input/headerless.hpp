// Files of bare samples, I/Q or real.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

/// Empty for a format that has headers.
std::optional<fft::SampleFormat> headerless_samples(Format format);

std::unique_ptr<Recording> open_headerless(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
