#pragma once

#include "pipeline/stream/selection.hpp"

#include <functional>
#include <span>

namespace ozma::peaks {

/// Cuts a tile's time wherever the shape of the band changes, so that each shape can be measured over all the spectra
/// that have it. A change in one or two parts is a signal's, and makes no cut.
///
/// `amplitudes` are [spectrum][part], with each spectrum's gain taken out. A part's level scatters by at least `error`
/// in one spectrum, and changes of about `least_error` do not matter. Returns ranges of spectra that cover the tile.
std::vector<IndexRange> stretches_of_one_shape(std::span<const float> amplitudes, float error, float least_error);

/// The stretch that the others are levelled to. That is the longest, unless the band has fewer steps in one that is not
/// much shorter: a step in the sum would hide the wide lines beside it. `band_in` gives a stretch's amplitudes, [part].
IndexRange plainest_stretch(std::span<const IndexRange> stretches,
                            const std::function<std::vector<float>(IndexRange)>& band_in);

} // namespace ozma::peaks
