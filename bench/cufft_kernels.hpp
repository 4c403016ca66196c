#pragma once

#include <cufft.h>

#include <cstddef>
#include <cstdint>

namespace ozma::bench {

/// `samples` is a multiple of 512.
void unpack_signs(const std::uint8_t* packed, cufftComplex* unpacked, std::size_t samples);
/// The largest power in each spectrum.
void find_peaks(const cufftComplex* spectra, std::size_t size, std::size_t frames, float* peaks);

} // namespace ozma::bench
