// Fits a straight track by hill climbing. kernels/drift/sums.cl takes the same steps.
#pragma once

#include "pipeline/stages/track_sum/comb.hpp"

namespace ozma::drift {

/// How far one climb may move a track's ends, in cells.
inline constexpr double fit_cells = 6;

/// How far a track's ends have moved, in a climb's finest steps.
struct Ends {
    int first = 0;
    int last = 0;

    [[nodiscard]] Ends moved(Ends move, int steps) const {
        return {first + steps * move.first, last + steps * move.last};
    }
};

/// In the order in which they are tried.
inline constexpr std::array<Ends, 8> climb_moves{
    {{1, 1}, {-1, -1}, {1, -1}, {-1, 1}, {1, 0}, {-1, 0}, {0, 1}, {0, -1}}};

/// Where a climb ends.
struct Summit {
    Ends ends;
    PowerSum sum;
};

/// Moves the ends of a track by ever smaller steps while that raises its S/N.
struct Climb {
    /// The steps halve from `coarsest` to `finest` cells.
    Climb(const Grid& grid, Track its_start, double cell, double coarsest, double finest);

    [[nodiscard]] Track track_at(Ends ends) const {
        return {from.start + step * ends.first, from.slope + slope_step * (ends.last - ends.first)};
    }
    [[nodiscard]] bool allows(Ends ends) const;
    [[nodiscard]] Summit run(const std::function<PowerSum(Track)>& sum_along) const;

    Track from;
    double step;       ///< the finest, in columns
    double slope_step; ///< what moving one end by that much does
    // These count finest steps.
    int coarsest_steps;
    int reach;      ///< of either end
    int least_tilt; ///< the last end's move less the first's
    int most_tilt;
};

/// Asks a PowerWindow for a climb, along tracks that are one cell wide.
struct WindowClimb {
    std::size_t chirp = 0;
    std::span<const RowNoise> noise; ///< [row]
    double cell = 1;
    Climb climb;
};

} // namespace ozma::drift
