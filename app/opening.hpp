// Opening the input, as every command that reads one does.
#pragma once

#include "config/job.hpp"
#include "pipeline/input/formats.hpp"

namespace ozma {

/// `folder` takes the copy of a pipe.
inline std::unique_ptr<Recording> open_input(const Job& job, const std::filesystem::path& folder,
                                             const Observer& observer) {
    const std::optional<Interval>& time_s = job.search.selection.time_s;
    return open_recording(job.input, {folder, time_s ? std::optional(time_s->high) : std::nullopt, observer.notice});
}

inline void report_opening(const RecordingInfo& info, const Observer& observer) {
    std::ranges::for_each(info.notices, observer.notice);
    std::ranges::for_each(info.warnings, observer.warning);
}

} // namespace ozma
