#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"

namespace ozma::dispersed {

/// A step of DmPlan's constructor: chooses the filters, octaves and chunks for the plan's ranges. Throws InputError if
/// they would be too large.
void choose_trials(DmPlan& plan, const PulseSettings& settings);

} // namespace ozma::dispersed
