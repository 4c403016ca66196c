#pragma once

#include "pipeline/search/peaks/mean_spectrum.hpp"
#include "pipeline/search/peaks/weighted_sums.hpp"

namespace ozma::peaks {

/// One subband over the whole recording.
struct SubbandSums {
    const LevelledSubband& levelled;
    const MeanSpectrum& mean; ///< made of that
    std::uint64_t spectra;
    std::span<const float> blank; ///< see MeanSpectrum::find_lines()
};

struct Signals {
    std::vector<Spike> spikes;
    std::vector<Line> lines; ///< by rising bin
};

/// A strong spike also makes a line in the mean spectrum, and a line's best moments also pass as spikes. This finds a
/// subband's lines and keeps each signal once, judging by the spectrum that is left when the crossings are taken out.
Signals find_signals(const PeakRules& rules, const SubbandSums& subband, std::vector<Spike> spikes);

/// The lines that only the spectrum without weights has, since they came and went with a loud stretch of noise.
std::vector<Line> lines_lost_to_weights(const PeakRules& rules, const SubbandSums& subband, const MeanSpectrum& plain,
                                        const Signals& found);

} // namespace ozma::peaks
