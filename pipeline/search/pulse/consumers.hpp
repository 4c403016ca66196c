// The pulse search's consumers. A segment is one run: its chunks are conditioned on the reader threads, dedispersed and
// searched in order, and searched for periods at the end.
#pragma once

#include "pipeline/search/planned_search.hpp"
#include "pipeline/search/pulse/schedule.hpp"

namespace ozma::pulse {

// All keep references to the plan and the schedule.

/// Searches one part's work in each run.
std::unique_ptr<SearchConsumer> make_pulse_consumer(const StreamPlan& stream, const Schedule& schedule,
                                                    const Work& work);

/// Turns the parts' periodic crossings into candidates. Telling which crossings are one source takes the series of all
/// trials, so this consumer dedisperses the runs again.
std::unique_ptr<SearchConsumer> make_periodic_refiner(const StreamPlan& stream, const Schedule& schedule,
                                                      const Work& work);

/// Dedisperses the runs once, so that each of a split's units can carry the series of its own DMs.
Search::Packer make_series_packer(const StreamPlan& stream, const Schedule& schedule, const Work& work,
                                  std::size_t units);

} // namespace ozma::pulse
