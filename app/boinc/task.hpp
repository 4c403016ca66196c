// The worker as a client's task.
#pragma once

#include "app/worker.hpp"
#include "pipeline/core/syntax.hpp"

namespace ozma::boinc {

/// The worker's command line, from the one that the client gave.
Words task_words(const Words& given);

/// The result is one file: a results.h5, or a result.sah. If the GPU is busy, the process ends, to be tried later.
void run_task(const WorkerRequest& request);

} // namespace ozma::boinc
