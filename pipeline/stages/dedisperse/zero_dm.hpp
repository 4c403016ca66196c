// Tells a dispersed pulse from a feature of an undispersed signal, whatever that signal's shape in time.
//
// The brink of a ramp, or the part of a slope that a mask leaves, can suit a pulse's template best at a DM that is well
// above 0. But a zero-DM filter (Eatough, Keane and Lyne 2009) takes all of it away, and leaves a known part of a true
// pulse. The filter is applied to the template, whose product with the data is then 0 for any undispersed signal.
#pragma once

#include <cstddef>
#include <span>

namespace ozma::dispersed {

/// The surroundings of a pulse in one group of channels.
struct PulseInGroup {
    std::span<const float> values; ///< [bin], with no baseline subtracted
    std::ptrdiff_t first_bin = 0;  ///< when they start, at DM 0
    double variance = 0;           ///< of one bin; above 0
    double centre = 0;             ///< of the pulse, among the values
};

/// Whether the filtered data are clearly nearer to noise than to what a Gaussian pulse would leave in them. `sigma` is
/// in bins, and a group's peak is `height` times its variance. There is at least one group.
bool vanishes_in_zero_dm_filter(std::span<const PulseInGroup> groups, double sigma, double height);

} // namespace ozma::dispersed
