#pragma once

#include "pipeline/search/pass.hpp"
#include "pipeline/stages/track_sum/track_plan.hpp"

namespace ozma::drift {

/// The drift search, which does the survey on its way.
std::unique_ptr<Pass> make_pass(const Recording& recording, const SurveyPlan& survey, TrackPlan plan);

} // namespace ozma::drift
