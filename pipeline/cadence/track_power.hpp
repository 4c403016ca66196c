// Measures the power along a predicted track, and beside it, in a strip of one scan.
#pragma once

#include "pipeline/cadence/strip.hpp"

namespace ozma::cadence {

/// A wanderer is looked for up to this many cells beyond the prediction's uncertainty.
inline constexpr double wander_cells = 16;

/// How far a straight path is from the predicted track at the scan's start and end, in cells.
struct Offsets {
    double first = 0;
    double last = 0;

    /// Whether it passes from well on one side to well on the other, or lies partly beyond `reach`.
    [[nodiscard]] bool is_passing(double reach) const;
    [[nodiscard]] bool is_on_one_side() const { return first * last > 0; }
};

/// How many cells to each side a track of this S/N lifts a sum along it by over a deviation of the noise.
double reach_of_power(double snr);

/// A track of the scan's own list that does not fit the prediction.
struct Neighbour {
    Offsets offsets;
    double half_cells = 0;     ///< how far its power reaches to each side
    bool is_unrelated = false; ///< it cannot be the same signal after wandering
    bool is_unsteady = false;  ///< so its power may all be in one place, through which any line fits
};

/// What is to be looked for in a strip.
struct Expectation {
    Interval time_s; ///< of the scan, in the strip's times
    double cell_hz = 0;
    double bend_hz_per_s2 = 0;
    double middle_cells = 0; ///< the uncertainty of the frequency in the middle
    double tilt_cells = 0;   ///< what that of the drift adds at each end
    std::vector<Neighbour> neighbours{};

    [[nodiscard]] double wander_reach() const { return middle_cells + wander_cells; }
    /// How far to each side the strip must reach.
    [[nodiscard]] double half_cells() const { return wander_reach() + tilt_cells + 32; }
};

struct Wanderer {
    double snr = 0;
    bool is_on_one_side = false;
};

struct TrackPower {
    /// On the best track within the uncertainty, if that stands out from noise, and otherwise on the predicted one.
    double snr = 0;
    double log_chance = 0; ///< that noise gives as much on any of those tracks
    std::optional<Wanderer> wanderer{};
};

/// Empty if less than a quarter of the track has data that no other signal covers.
std::optional<TrackPower> measure_track(const Strip& strip, const Expectation& expected);

} // namespace ozma::cadence
