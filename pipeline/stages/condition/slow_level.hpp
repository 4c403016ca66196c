// A drift that all the band follows, measured so that pulses stay out of it.
//
// The level is linear between the robust means of blocks of spectra. Those are taken in each strip, where a bright
// pulse is an outlier. A wide pulse that is faint in each strip still leaves a bump in their sum. Subtracting that
// would take part of the pulse and dig a dip on each side of it, so a cubic through the neighbouring blocks bridges the
// bump.
#pragma once

#include "pipeline/stages/condition/spectrogram.hpp"

namespace ozma::dispersed {

/// [column]. It is empty unless there is a level that is slower than any pulse and far above the noise. It may jump
/// from one stretch to the next.
std::vector<float> slow_common_level(const Spectrogram& spectrogram, std::span<const IndexRange> stretches,
                                     const DmPlan& plan);

} // namespace ozma::dispersed
