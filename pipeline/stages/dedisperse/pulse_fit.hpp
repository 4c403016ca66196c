// Fits a pulse off the search's grids, from the sums of the groups of channels along the nearest trial's DM.
//
// What is left of the sweep shows as a tilt across the groups. A Gaussian template is fitted to them in time, tilt and
// width, which gives the DM and its error. The pulse's band is the range of groups that has the highest S/N. Its S/N
// and width are then those of the best boxcar along the fitted tilt.
//
//     group 0   . . . . . . . . . .
//     group 1   . . . # # . . . . .   |
//     group 2   . . . . # # . . . .   | the pulse's band
//     group 3   . . . . . # # . . .   |
#pragma once

#include "pipeline/stages/dedisperse/boxcars.hpp"

namespace ozma::dispersed {

/// The surroundings of an event in each of the plan's groups, dedispersed at the event's DM.
struct GroupSums {
    const DmPlan& plan;
    const Octave& octave;
    std::int64_t first_bin = 0;
    std::span<const double> gamma_shapes; ///< [group]: of one bin
    std::vector<float> values;            ///< [group][bin]
};

/// Sets the event's `fit`, unless the band is one channel. Marks it `undispersed` if the level is as high on one side
/// of it, or if it is common to the band. `groups` are those that its series sums. Returns whether it is part of a
/// signal at DM 0.
bool fit_pulse(Event& event, IndexRange groups, GroupSums sums);

} // namespace ozma::dispersed
