// Turns the pulse search's samples into a result's times and frequencies.
#pragma once

#include "pipeline/result/candidate.hpp"
#include "pipeline/stages/condition/run_input.hpp"
#include "pipeline/stages/fold/folding.hpp"

namespace ozma::pulse {

Candidate candidate_of(const dispersed::Event& event, const dispersed::RunInput& source);
Candidate candidate_of(const dispersed::Periodic& periodic, const dispersed::RunInput& source);

} // namespace ozma::pulse
