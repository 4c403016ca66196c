#pragma once

#include "pipeline/stream/selection.hpp"

#include <span>

namespace ozma::peaks {

/// Cuts a tile's time wherever the shape of the band changes, so that each shape can be measured over all the spectra
/// that have it. A change in one or two parts is a signal's, and makes no cut.
///
/// `amplitudes` are [spectrum][part], with each spectrum's gain taken out. A part's level scatters by at least `error`
/// in one spectrum, and changes of about `least_error` do not matter. Returns ranges of spectra that cover the tile.
std::vector<IndexRange> stretches_of_one_shape(std::span<const float> amplitudes, float error, float least_error);

} // namespace ozma::peaks
