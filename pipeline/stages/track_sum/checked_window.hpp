#pragma once

#include "pipeline/stages/spectra/spectra_stage.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

/// Wraps a device's window so that the host repeats its calls: all of them, or the first of each kind and then a
/// sample. The wrapper throws MismatchError.
std::unique_ptr<PowerWindow> with_checks(std::unique_ptr<PowerWindow> power_window, const TrackPlan& plan,
                                         Checks checks, std::size_t threads);

/// The memory that the checks take, besides a RowMaker for each thread that checks.
std::uint64_t check_bytes(const TrackPlan& plan, Checks checks);

} // namespace ozma::drift
