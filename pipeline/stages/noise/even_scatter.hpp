#pragma once

#include "pipeline/stream/consumer.hpp"

namespace ozma {

/// Gives one lane's stored spectra the scatter that `noise` states for the whole file. Where a part of the band, or of
/// a spectrum, scatters significantly more or less, its values move towards their level or away from it. So every
/// search has one threshold, and a signal's S/N is against its own surroundings. Enters what it changed in
/// `block.weights`.
///
/// The blanks must have been filled.
void even_scatter(Block& block, const LoadedLane& lane, std::size_t bins, const StoredNoise& noise);

/// The memory that it takes, besides `block.weights`.
inline std::uint64_t even_scatter_bytes(std::size_t bins) {
    return 3 * bins * sizeof(float);
}

} // namespace ozma
