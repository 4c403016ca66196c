#pragma once

#include "pipeline/search/peaks/mean_spectrum.hpp"
#include "pipeline/search/peaks/spike_list.hpp"

namespace ozma {

/// One channel's signals.
struct Signals {
    std::vector<Spike> spikes;
    std::vector<Line> lines;
};

/// A strong spike also makes a line in the mean spectrum, and a line's best moments also pass as spikes. This keeps
/// each signal once, judging by what is left in its bin when the crossings are taken out.
Signals keep_each_signal_once(const PeakRules& rules, const MeanSpectrum& mean, const Excess& excess, Signals found);

} // namespace ozma
