// The arithmetic of kernels/pulse/series.cl, on the host.
#pragma once

#include "pipeline/stages/dedisperse/dedisperser.hpp"

namespace ozma::dispersed {

/// `source` starts at the row's first bin to be moved.
void move_bins(const Move& move, const Row& row, const float* source, std::span<float> bins);

void add_terms(const float* arena, std::span<const std::uint32_t> terms, std::span<float> sums);

float score_series(std::span<const float> series, const BoxcarScales& scaling);

} // namespace ozma::dispersed
