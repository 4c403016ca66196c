#pragma once

#include "pipeline/search/peaks/mean_spectrum.hpp"
#include "pipeline/search/peaks/spike_list.hpp"

namespace ozma::peaks {

/// One subband's signals.
struct Signals {
    std::vector<Spike> spikes;
    std::vector<Line> lines;
};

/// One subband over the whole recording.
struct SubbandSums {
    std::span<const double> sums; ///< [polarization][bin]
    std::uint64_t spectra;
    const Excess& excess;
};

/// A strong spike also makes a line in the mean spectrum, and a line's best moments also pass as spikes. This keeps
/// each signal once, judging by the spectrum that is left when the crossings are taken out. Lines are by rising bin.
Signals keep_each_signal_once(const PeakRules& rules, const SubbandSums& subband, Signals found);

} // namespace ozma::peaks
