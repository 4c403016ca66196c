// Fits a periodic signal of any shape, whose height and phase may wander.
//
// The model is gain(t) shape(phase(t)), and all three are cubic splines. The shape is fitted to the folded series, and
// then the gain and the phase take a Gauss-Newton step, in turn. All harmonics share one gain and one phase, so a spike
// costs little more to fit than a sinusoid.
//
// No such model holds spikes that differ from turn to turn, or that are far narrower than a sample. They leave a
// residual that is loud at a few phases, and at those phases the series itself is taken as the signal.
#pragma once

#include <span>
#include <vector>

namespace ozma::dispersed {

struct Waveform {
    /// [sample]. Its mean over a turn is 0, so subtracting it leaves no step from one chunk's level to the next.
    std::vector<float> signal;
    std::vector<float> weights; ///< [sample]: 0 for blanks and outliers, and otherwise 1
};

/// `frequency` is in turns a sample. Over the series, it must keep the phase to about the width of a crest.
Waveform fit_waveform(std::span<const float> series, double frequency);

/// A waveform's weights before any fit. A crest that comes in most turns is no outlier.
std::vector<float> weights_in_fold(std::span<const float> series, double frequency);

} // namespace ozma::dispersed
