#pragma once

#include "config/job.hpp"
#include "pipeline/live/publisher.hpp"

namespace ozma {

/// Searches the job's input as it arrives, until it ends or the program is asked to. Returns nothing if that was before
/// any samples came. Throws InputError before it writes anything.
std::optional<live::Status> watch_job(const JobSettings& as_typed, const Observer& observer,
                                      const live::Publisher::Listener& listener,
                                      const ReadClock& clock = read_system_clock);

} // namespace ozma
