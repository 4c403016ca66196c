// Finds steps in the level, such as changes of gain and noise diodes make. Unlike the edge of a pulse, a step is sharp,
// comes at the same time in both halves of the band that it covers, and lasts.
#pragma once

#include "pipeline/stages/condition/spectrogram.hpp"

namespace ozma::dispersed {

struct Stretches {
    std::vector<IndexRange> steady;     ///< to be levelled, each by itself
    std::vector<IndexRange> continuous; ///< also cut at the steps on a slope, which that levelling would make larger
};

/// Cuts the columns at each step in the band, or in a half, a quarter or an eighth of it.
Stretches cut_at_steps(const Spectrogram& spectrogram, const DmPlan& plan);

} // namespace ozma::dispersed
