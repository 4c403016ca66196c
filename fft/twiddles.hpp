// Twiddle factors, computed in double precision. W(n, k) is exp(-2 pi i k / n). kernels/factors.cl reads them.
#pragma once

#include "fft/layout.hpp"

#include <complex>
#include <vector>

namespace ozma::fft {

using Twiddles = std::vector<std::complex<float>>;

/// The table of all passes, each from the start of a cache line. With S = split and P = span / stride, each has:
///
///   [r][stage][item]  W(S 2^(stage + 1), r + S item), for each residue r; crews' last round is in the order of seats
///                     and with runs, r + S item becomes the bin that `item` has in residue r's runs
///   [stage][k]        W(P 2^(stage + 1), k), for k < P
///
/// If the last pass is mirrored, make_half_turns() follows, as if it were the next pass.
Twiddles make_twiddles(const Layout& layout);

/// Where a pass's part of that table starts.
std::size_t first_twiddle(const Layout& layout, std::size_t pass);

/// For a real transform of 2 `size` points: W(2 size, k) for each k below `fine_turns`, then for its multiples.
Twiddles make_half_turns(std::size_t size);
inline constexpr std::size_t fine_turns = 1024;

/// W(2 points, j) / 2, for j < points / 2.
Twiddles make_mirror_roots(std::size_t points);

/// The table that a pass's source holds. A row serves a round that starts from bin k of transforms of length L. It
/// lists W(2^(s + 1) L, k + L d) for each step s < 5, with d from 0 to below 2^s / 2.
///
/// The rows are for each k < L = split, and with `for_crews` then for each k < L = split * crews.
Twiddles make_shared_factors(const PassLayout& pass, bool for_crews);

} // namespace ozma::fft
