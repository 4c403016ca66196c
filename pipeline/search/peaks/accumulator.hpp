#pragma once

#include "pipeline/search/peaks/findings.hpp"

namespace ozma::peaks {

/// The consumer that sums the tiles and finds their spikes. It keeps references to the plan and the rules.
std::unique_ptr<SearchConsumer> make_accumulator(const StreamPlan& stream, const PeakRules& rules, const Work& work);

/// How many threads may finish the lanes that are left, once the accumulator has gone.
std::size_t threads_to_conclude(const StreamPlan& stream, const JobFindings& findings,
                                const ExecutionOptions& execution);

} // namespace ozma::peaks
