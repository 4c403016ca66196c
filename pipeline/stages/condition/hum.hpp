// Hum: undispersed periodic interference, such as the mains make.
//
// The zero-DM filter would take whole octaves of time scale, and with them much of a pulse. Hum is a few narrow lines
// in the Fourier spectrum of the band's sum, and a pulse has next to nothing in those. A pulsar makes lines too, but
// their phases turn across the band. So each line's phase is measured in every strip, and a DM is fitted to the phases
// of the line and its harmonics.
//
// Hum with sharp or bright crests has more harmonics than can be fitted one by one, and each may be too faint to find.
// So combs of harmonics are sought first, and an undispersed comb is fitted as one waveform.
#pragma once

#include "pipeline/stages/condition/spectrogram.hpp"

namespace ozma::dispersed {

struct Hum {
    std::vector<float> signal; ///< [column]
    /// [column]: a channel's projection on this is its amount of the signal. Bright pulses and drifts do not sway it.
    std::vector<float> probe;
    double cycles = 0; ///< of its strongest line, or of a comb's fundamental
    double crest = 0;  ///< its height where it is strongest, in standard deviations of a channel
};

/// The best undispersed comb, or else the strongest undispersed line with the others that are spread over the band as
/// that one is. There is none if the plan keeps interference.
std::optional<Hum> find_hum(const Spectrogram& spectrogram, const DmPlan& plan);

} // namespace ozma::dispersed
