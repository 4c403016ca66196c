#pragma once

#include "pipeline/search/pulse/pictures/fold_cube.hpp"

namespace ozma::pictures {

/// Cleans the cube. Shows its profile, its phase against time and frequency, and the S/N at nearby DMs, periods and
/// accelerations.
Picture fold_picture(const PulseRun& pulse_run, const Candidate& periodic, FoldCube& cube);

} // namespace ozma::pictures
