#pragma once

#include "fft/chirp.hpp"

#include <complex>
#include <span>

namespace ozma {

/// Multiplies samples by a chirp on the host, as kernels/chirp.cl does on a device. The first is the chirp's sample
/// `time`. `parts` gets two floats for each.
void apply_chirp(fft::Chirp chirp, std::uint64_t time, std::span<const std::complex<float>> samples,
                 std::span<float> parts);

} // namespace ozma
