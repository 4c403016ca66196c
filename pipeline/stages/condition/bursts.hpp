// Burst masking: finds impulsive interference, without masking bright pulses.
//
// The band is cut into up to 64 strips. Boxcars of doubling width run along each strip and along their sum. A stretch
// far above the noise is grown to its full length, and is masked only if it is not dispersed: it is kept if shifting
// the strips for some DM gives a clearly higher S/N than DM 0 does.
//
//     strip 0   . . # . . . . # . . . . . . . . . . .
//     strip 1   . . # . . . . . # . . . . . # # # . .
//     strip 2   . . # . . . . . . . # . . . . . . . .   time ->
//                 masked       kept         masked, in one strip
//
// Nothing in the sky lowers the power, so dips are found in the same way, upside down.
#pragma once

#include "pipeline/stages/condition/spectrogram.hpp"
#include "pipeline/stages/dm_plan/chunk.hpp"

namespace ozma::dispersed {

/// A rectangle to mask.
struct Mask {
    IndexRange columns;
    IndexRange channels;
};

struct Bursts {
    std::vector<Mask> masks;
    std::vector<MaskedBurst> masked; ///< times are in samples from the spectrogram's start

    /// Records both in a chunk whose first sample comes `before` samples into the spectrogram.
    void note(std::size_t column_samples, std::size_t before, const Band& band, Chunk& chunk) const;
};

/// Finds bursts and dips. Finds none if the plan's largest DM sweeps over too few columns to be told from DM 0.
Bursts find_bursts(const Spectrogram& spectrogram, const DmPlan& plan);

} // namespace ozma::dispersed
