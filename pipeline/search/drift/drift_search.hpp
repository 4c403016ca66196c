#pragma once

#include "pipeline/search/drift/plan.hpp"
#include "pipeline/search/pass.hpp"

namespace ozma::drift {

/// The drift search, which does the survey on its way.
std::unique_ptr<Pass> make_pass(const Recording& recording, const SurveyPlan& survey, Plan plan);

} // namespace ozma::drift
