#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"
#include "pipeline/stages/fold/whitening.hpp"

namespace ozma::dispersed {

/// The Fourier transform of a dedispersed series, as it is searched: without stray bursts, de-reddened so that noise
/// has the power 1, and zero at the frequencies that are zapped.
struct SeriesSpectrum {
    /// `read` fills in the series.
    SeriesSpectrum(const DmPlan& plan, std::size_t octave, const std::function<void(std::span<float>)>& read);

    SeriesTransform transform;
    double filled;  ///< as in AccelGrid
    double first_u; ///< likewise
};

} // namespace ozma::dispersed
