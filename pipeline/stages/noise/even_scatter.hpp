// Gives one lane's stored spectra the scatter that the noise states for the whole file. Where a part of the band, or of
// a spectrum, scatters significantly more or less, its values move towards their level or away from it. So every search
// has one threshold, and a signal's S/N is against its own surroundings.
#pragma once

#include "pipeline/stages/noise/contrasts.hpp"
#include "pipeline/stages/noise/local_noise.hpp"
#include "pipeline/stream/consumer.hpp"

namespace ozma {

/// What is to be evened.
struct Evening {
    /// Bins that hold some of a spectrum's uneven parts, and all that bears on their level.
    struct Stretch {
        std::uint32_t frame;
        IndexRange bins;
        std::span<const float> weights; ///< the frame's, in the block
    };

    std::size_t bins;
    PowerRule rule;
    std::vector<Stretch> stretches; ///< rising, and at least one
};

/// Judges by the frames' contrast_moments(), and enters their weights in the block. Empty if all scatter as usual.
std::optional<Evening> plan_evening(Block& block, std::span<const std::uint32_t> frames,
                                    std::span<const ClippedMoments> moments, std::size_t bins,
                                    const StoredNoise& noise);

/// `values` are those of the stretch's bins.
void even_stretch(const Evening& evening, const Evening::Stretch& stretch, std::span<float> values);

/// Evens all the stretches on the host.
void even_scatter(const Evening& evening, SampleBuffer& buffer);

} // namespace ozma
