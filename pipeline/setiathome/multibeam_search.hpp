#pragma once

#include "pipeline/search/pass.hpp"

namespace ozma::multibeam {

/// Throws InputError unless this is a whole work unit, as its header describes it.
void check_unit(const RecordingInfo& info, const Selection& selection);

std::unique_ptr<Pass> make_pass(const Recording& recording);

} // namespace ozma::multibeam
