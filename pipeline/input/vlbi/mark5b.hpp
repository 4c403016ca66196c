// Mark5B. The user gives the channel count and the bits, which it does not store.
#pragma once

#include "pipeline/input/file.hpp"
#include "pipeline/input/recording.hpp"

namespace ozma {

/// Real samples of 1 or 2 bits.
fft::SampleFormat mark5b_samples(unsigned bits);

bool is_mark5b(const File& file);

std::unique_ptr<Recording> open_mark5b(std::vector<File> files, const InputSettings& settings);

} // namespace ozma
