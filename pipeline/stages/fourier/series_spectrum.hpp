#pragma once

#include "pipeline/stages/fold/series_whitener.hpp"
#include "pipeline/stages/fourier/accel_grid.hpp"

namespace ozma::dispersed {

/// The Fourier transform of a dedispersed series, as it is searched: without stray bursts, de-reddened so that noise
/// has the power 1, and zero at the frequencies that are zapped.
struct SeriesSpectrum : SpectrumShape {
    /// `read` fills in the series.
    SeriesSpectrum(const DmPlan& plan, std::size_t octave, const std::function<void(std::span<float>)>& read,
                   const SeriesWhitener& whitener = {});
    /// For measuring a bright source: no burst is cut, and the noise is that of `rest`, the series without the source.
    SeriesSpectrum(const DmPlan& plan, std::size_t octave, std::span<const float> series, std::span<const float> rest);

    SeriesTransform transform;
};

} // namespace ozma::dispersed
