#include "app/opening.hpp"

#include "pipeline/quantity.hpp"

#include <fmt/core.h>

namespace ozma {

std::unique_ptr<Recording> open_input(const Job& job, const std::filesystem::path& folder, const Observer& observer) {
    const std::optional<Interval>& time_s = job.search.selection.time_s;
    std::unique_ptr<Recording> recording =
        open_recording(job.input, {folder, time_s ? std::optional(time_s->high) : std::nullopt, observer.notice});
    // It was most likely meant in MHz.
    if (const double hz = job.input.center_frequency_hz.value_or(0);
        hz > 0 && hz < recording->info.sample_rate_hz / (recording->info.sample_format.complex ? 2 : 4))
        recording->info.warnings.push_back(
            fmt::format("a centre frequency of {} puts part of the band below 0 Hz; a number without a unit is in Hz",
                        with_prefix(hz, "Hz", 9)));
    return recording;
}

void report_opening(const RecordingInfo& info, const Observer& observer) {
    std::ranges::for_each(info.notices, observer.notice);
    std::ranges::for_each(info.warnings, observer.warning);
}

} // namespace ozma
