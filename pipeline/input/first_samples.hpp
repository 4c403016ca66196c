#pragma once

#include "pipeline/input/recording.hpp"

#include <complex>

namespace ozma {

/// Up to `count` samples from the start of one stream. Lost samples are zero, as are a real stream's imaginary parts.
/// In stored spectra, each fine channel is a stream.
std::vector<std::complex<float>> first_samples(const Recording& recording, std::size_t stream, std::size_t count);

/// Up to `count` channels of the first of some stored spectra.
std::vector<float> first_spectrum(const Recording& recording, std::size_t count);

} // namespace ozma
