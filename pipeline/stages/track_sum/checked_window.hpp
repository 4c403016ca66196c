#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

/// Has the host repeat a device's work: all of it, or the first and then a sample of each kind. Throws MismatchError.
std::unique_ptr<PowerWindow> with_checks(std::unique_ptr<PowerWindow> power_window, const TrackPlan& plan,
                                         Checks checks, std::size_t threads);

/// What that takes, beside a RowMaker for each thread that checks.
std::uint64_t check_bytes(const TrackPlan& plan, Checks checks);

} // namespace ozma::drift
