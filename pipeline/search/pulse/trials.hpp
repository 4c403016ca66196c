#pragma once

#include "pipeline/search/pulse/plan.hpp"

namespace ozma::pulse {

/// Lays out the filters, octaves and chunks for a plan's ranges. Throws InputError if they would be too large.
void choose_trials(Plan& plan, const PulseSettings& settings);

} // namespace ozma::pulse
