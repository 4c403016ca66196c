#pragma once

#include "pipeline/search/pulse/plan.hpp"

namespace ozma::pulse {

/// Lays out the filters, octaves and chunks for a plan's ranges. `dm_step` takes the place of the finest step.
/// Throws InputError if they would be too large.
void choose_trials(Plan& plan, std::optional<double> dm_step);

} // namespace ozma::pulse
