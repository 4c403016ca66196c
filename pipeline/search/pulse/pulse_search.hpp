#pragma once

#include "pipeline/search/pass.hpp"

namespace ozma::pulse {

/// Throws InputError if they do not suit the recording.
void check_settings(const Axes& axes, const SearchSettings& settings);

/// The pulse search. If it `surveys`, it does that on its way.
std::unique_ptr<Pass> make_pass(const Recording& recording, const SurveyPlan& survey, bool surveys);

} // namespace ozma::pulse
