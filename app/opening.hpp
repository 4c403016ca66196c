// Opening the input, as every command that reads one does.
#pragma once

#include "config/job.hpp"
#include "pipeline/input/formats.hpp"

namespace ozma {

/// `folder` takes the copy of a pipe.
std::unique_ptr<Recording> open_input(const Job& job, const std::filesystem::path& folder, const Observer& observer);

void report_opening(const RecordingInfo& info, const Observer& observer);

} // namespace ozma
