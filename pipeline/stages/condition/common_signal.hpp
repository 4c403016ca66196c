// The signals that the zero-DM matched filter subtracts: what the channels have in common, where it cannot be a pulse.
//
// A plain zero-DM filter subtracts the band's mean at all times, and with it most of a nearby pulsar. Here the sums of
// the band's upper and lower halves are split into octaves of time scale, by the "a trous" wavelet transform. An octave
// is subtracted if the two halves vary together in it, and the lag between them is too short for any DM that is sought.
#pragma once

#include "pipeline/stages/condition/spectrogram.hpp"

namespace ozma::dispersed {

/// An undispersed signal of the whole band, or else of a half, a quarter or an eighth of it. It is empty if there is
/// none.
std::vector<float> undispersed_signal(const Spectrogram& spectrogram, const DmPlan& plan);

} // namespace ozma::dispersed
