// Subtracting a periodic source from a series, to measure the noise under it and to see what else is there.
#pragma once

#include <span>

namespace ozma::dispersed {

/// Subtracts all that repeats with this period. If the source `has_bright_pulses`, they are not taken for transients,
/// and their changes from turn to turn are subtracted too. Returns the fraction of the noise's variance that is left.
double subtract_source(std::span<float> series, double period, bool has_bright_pulses);

} // namespace ozma::dispersed
