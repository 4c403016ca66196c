#pragma once

#include "pipeline/search/drift/cutout.hpp"

namespace ozma::drift {

/// Models the signal that lies within `half_width` columns of a track, from a cutout of one chirp's powers.
SignalModel model_signal(const TrackPlan& plan, const Cutout& cutout, Track track, double cell, double half_width,
                         std::size_t chirp);

} // namespace ozma::drift
