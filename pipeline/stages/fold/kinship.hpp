// Tells from their periods, DMs and strengths whether two periodic rows are of one source, or of the mains.
#pragma once

#include "pipeline/core/mains.hpp"
#include "pipeline/stages/fold/sources.hpp"

namespace ozma::dispersed {

/// A fainter source shows only in folds at simple ratios of its period.
inline constexpr double far_reaching_snr = 10;
inline constexpr int simple_factor = 8;

/// Whether two periods are as two whole numbers up to `max_factor`, within a relative tolerance.
bool is_ratio(double period, double other, int max_factor, double tolerance);

/// The relative difference in period at which two sources' pulses drift apart by a width, over the run.
double drift_tolerance(const DmPlan& plan, const Periodic& one, const Periodic& other);

bool is_accelerated(const Periodic& source);

/// Within what their widths and their orbits allow.
bool have_one_period(const DmPlan& plan, const Periodic& one, const Periodic& other);

/// Whether `found` is only what subtracting `known` has left of it, as happens to a source that varies or is in orbit.
bool is_remnant(const DmPlan& plan, const Periodic& found, const Periodic& known);

/// For two rows of which neither was subtracted before the other was found.
bool are_one_source(const DmPlan& plan, const Periodic& one, const Periodic& other);

/// Whether its DM may be lower than any pulsar's.
bool may_be_terrestrial(const Periodic& source);

/// Hum that is near the limit of what one chunk shows is subtracted from only some chunks. That modulation gives its
/// harmonics sidebands.
bool is_sideband_of(const DmPlan& plan, const Periodic& found, const Periodic& hum);

/// Whether a frequency is at most `highest` times a grid's, 50 or 60 Hz, and a whole multiple of it within a relative
/// tolerance.
bool is_mains_multiple(double hz, double grid_hz, double highest, double tolerance);

} // namespace ozma::dispersed
