#pragma once

#include "pipeline/stages/noise/contrasts.hpp"
#include "pipeline/stream/consumer.hpp"

namespace ozma {

/// Gives one lane's stored spectra the scatter that `noise` states for the whole file. Where a part of the band, or of
/// a spectrum, scatters significantly more or less, its values move towards their level or away from it. So every
/// search has one threshold, and a signal's S/N is against its own surroundings. Enters what it changed in
/// `block.weights`.
///
/// It judges by the frames' contrast_moments(), and touches samples only around those that it changes.
void even_scatter(Block& block, std::span<const std::uint32_t> frames, std::span<const ClippedMoments> moments,
                  std::size_t bins, const StoredNoise& noise);

} // namespace ozma
