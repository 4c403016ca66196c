#pragma once

#include "pipeline/search/peaks/lines.hpp"
#include "pipeline/search/peaks/weighted_sums.hpp"

namespace ozma::peaks {

struct Signals {
    std::vector<Spike> spikes;
    std::vector<Line> lines; ///< by rising bin
};

/// A strong spike also makes a line in the mean spectrum, and a line's best moments also pass as spikes. This finds a
/// subband's lines and keeps each signal once, judging by the spectrum that is left when the crossings are taken out.
/// `mean` is made of the levelled means.
Signals find_signals(const SubbandMeans& subband, const MeanSpectrum& mean, std::vector<Spike> spikes);

/// The lines that only the spectrum without weights has, since they came and went with a loud stretch of noise.
std::vector<Line> lines_lost_to_weights(const SubbandMeans& subband, const MeanSpectrum& mean,
                                        const MeanSpectrum& plain, const Signals& found);

} // namespace ozma::peaks
