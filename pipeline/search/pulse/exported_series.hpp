#pragma once

#include "pipeline/output/exports/series.hpp"
#include "pipeline/pictures/context.hpp"

namespace ozma::pulse {

/// For SearchModule::dedisperse. Noise in the series has a mean near 0 and a variance near 1. Throws InputError if the
/// DM is too large for the run or the memory.
SeriesLayout dedispersed_series(const PictureContext& context, const Axes& axes, const SeriesRequest& request);

} // namespace ozma::pulse
