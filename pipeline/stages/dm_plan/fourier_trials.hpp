// The DMs and time resolutions of the Fourier search. Where the channels smear pulses, wider bins and fewer DMs do.
#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"

namespace ozma::dispersed {

struct WantedSeries {
    double dm = 0;
    std::size_t bin = 1; ///< in samples
};

/// The finest bin that the plan's Fourier search needs, in samples.
std::size_t fourier_bin(const DmPlan& plan);

/// By rising DM. Empty without a Fourier search.
std::vector<WantedSeries> wanted_series(const DmPlan& plan, std::optional<double> dm_step);

/// Fills in FourierPlan::trials. An octave that has trials already lends its nearest; any other is given the DMs.
void place_fourier_trials(DmPlan& plan, std::span<const WantedSeries> wanted);

} // namespace ozma::dispersed
