// Turns the pulse search's ticks into a result's times and frequencies.
#pragma once

#include "pipeline/search/candidate.hpp"
#include "pipeline/search/pulse/folding.hpp"
#include "pipeline/search/pulse/source.hpp"

namespace ozma::pulse {

Candidate candidate_of(const Event& event, const Source& source);
Candidate candidate_of(const Periodic& periodic, const Source& source);

} // namespace ozma::pulse
