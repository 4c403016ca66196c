#pragma once

#include "pipeline/search/pulse/pictures/fold_cube.hpp"

namespace ozma::pictures {

/// Takes out each profile's baseline, clips bursts and gives noisy profiles less weight. The noise in the sum over the
/// band then has the variance 1. Returns whether the baseline had to follow red noise, and so is more than a constant.
bool clean(FoldCube& cube);

} // namespace ozma::pictures
