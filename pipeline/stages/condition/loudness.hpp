// Finds where stored spectra scatter more or less than usual, in time and in eighths of the band.
//
// A bright pulse must not count as scatter. So two measures must both be high: the squared differences of consecutive
// values, which a wide pulse leaves as they are, and the squares of the values below the mean, which a narrow one does.
#pragma once

#include "pipeline/stream/selection.hpp"

#include <span>

namespace ozma::dispersed {

struct UnevenStretch {
    IndexRange samples;
    IndexRange channels;
    float variance = 1; ///< over the usual one
};

/// `squares` are the sums by block and part of SpectraValues::survey(). The stretches do not overlap.
std::vector<UnevenStretch> uneven_stretches(std::span<const float> squares, std::size_t channels);

} // namespace ozma::dispersed
