#pragma once

#include "pipeline/search/survey_plan.hpp"

namespace ozma {

/// What the user selected and the result leaves out. `tiles` has 1 for each that was surveyed.
std::vector<std::string> coverage_warnings(const SearchResult& result, const SurveyPlan& survey,
                                           std::span<const std::uint8_t> tiles);

} // namespace ozma
