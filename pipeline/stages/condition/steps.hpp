// Finds steps in the level, such as changes of gain and noise diodes make. Unlike the edge of a pulse, a step is sharp,
// comes at the same time in both halves of the band that it covers, and lasts.
#pragma once

#include "pipeline/stages/condition/spectrogram.hpp"

namespace ozma::dispersed {

/// Cuts the columns at each step in the band, or in a half, a quarter or an eighth of it. A step is left
/// out if levelling its sides would make it larger.
std::vector<IndexRange> steady_stretches(const Spectrogram& spectrogram, const DmPlan& plan);

} // namespace ozma::dispersed
