#pragma once

#include "fft/layout.hpp"

#include <complex>
#include <vector>

namespace ozma::fft {

/// One pass's twiddle factors, computed in double precision, where W(n, k) = exp(-2 pi i k / n):
///
///   [r][length + m]   W(2 split length, r + split m)   for each residue r, and m < length = 1, 2, ... block / 2
///   then [stage][k]   W(2 span 2^stage, k)             for k < span, only in a pass that follows another
std::vector<std::complex<float>> make_twiddles(const PassLayout& pass);

} // namespace ozma::fft
