#pragma once

#include "pipeline/search/survey_plan.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

/// The survey's tiles, made to hold whole rows.
TileShape tile_shape(const Axes& survey_axes, const TrackPlan& plan, bool with_peaks);

/// How memory is shared between the window and the threads.
struct Resources {
    std::size_t capacity = 0; ///< of the window, in columns
    Parallelism parallelism;  ///< for reading
    std::size_t cores = 1;    ///< for arithmetic
};

/// Throws InputError if the job cannot fit.
Resources share_memory(const TrackPlan& plan, const SurveyPlan& survey, const Backend& backend,
                       const ExecutionOptions& execution, const Observer& observer);

/// On the backend's device, with the checks that it needs, or else on the host.
std::unique_ptr<PowerWindow> make_power_window(const TrackPlan& plan, const Resources& resources,
                                               const Backend& backend, const ExecutionOptions& execution);

} // namespace ozma::drift
