#pragma once

#include <cufft.h>

#include <cstddef>
#include <cstdint>

namespace ozma::bench {

/// `samples` is a multiple of 512.
void unpack_signs(const std::uint8_t* packed, cufftComplex* unpacked, std::size_t samples);
/// The largest power in each spectrum.
void find_peaks(const cufftComplex* spectra, std::size_t size, std::size_t frames, float* peaks);

/// Frame t is the spectrum times exp(2 pi i t k^2 / 2^32) in bin k.
void apply_filters(const cufftComplex* spectrum, std::size_t size, std::size_t frames, cufftComplex* filtered);
inline constexpr float boxcar_threshold = 7;
/// The highest (sum - width) / sqrt(width) among the first `kept` powers of each frame, a multiple of 512, for widths
/// that double up to that. Only those above the threshold are written.
void find_boxcars(const cufftComplex* ticks, std::size_t size, std::size_t kept, std::size_t frames, float* peaks);

/// Each frame times the same chirp. `size` is a power of two from 512.
void apply_template(const cufftComplex* frames, const cufftComplex* chirp, std::size_t size, std::size_t count,
                    cufftComplex* products);
/// The middle `kept` powers of each frame, rounded and cut off at 255. `kept` is a multiple of 4.
void store_powers(const cufftComplex* spectra, std::size_t size, std::size_t kept, std::size_t count,
                  std::uint8_t* powers);

} // namespace ozma::bench
