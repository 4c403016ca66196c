// Takes bursts, dips and steps out of a dedispersed series, whatever their length and the colour of the noise.
//
// The series is split into linear-spline wavelets (CDF 2,2), whose lengths double from one level to the next. Noise of
// any colour gives all coefficients of a level one scatter, while a transient is a few large ones at each level. Those
// are set to zero, which costs a steady signal no more than their fraction of all coefficients. The longest wavelets
// are too few for that, so a transient is also cut out whole at the level where it has shrunk to a spike or an edge.
// A bright pulsar's pulses are transients too: see train_fit.hpp for how they are kept.
#pragma once

#include <span>

namespace ozma::dispersed {

/// Also removes the trend over `slow_bins` or more. Returns whether there was any transient.
bool remove_transients(std::span<float> series, std::size_t slow_bins);

} // namespace ozma::dispersed
