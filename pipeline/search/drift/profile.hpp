// What only a wide signal has: a profile across its track.
#pragma once

#include "pipeline/stages/track_sum/cutout.hpp"

namespace ozma::drift {

/// Every track that stays inside a wide signal has nearly the same sum, so the best of them does not tell its drift.
/// The signal's edges do: the right slope gives the sharpest profile. Returns the track through the signal's middle if
/// that slope differs from the given one, and none otherwise. It is 0 unless another is significantly sharper.
///
/// The signal is about `extent` columns wide, and `width` is that of the cells along `track`.
std::optional<Track> align_profile(const TrackPlan& plan, const Cutout& cutout, Track track, double width,
                                   double extent);

/// A signal's full width at half of its peak, in columns, less the smear of stored spectra.
double profile_width(const TrackPlan& plan, const Cutout& cutout, Track track, double extent);

} // namespace ozma::drift
