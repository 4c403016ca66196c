// Decides whether one boxcar of a spectrum holds a line.
//
// The spectrum is cut into cells of half the boxcar's width. Two cells hold the line, the next one on each
// side is left to its wings, and a baseline is fitted to the logarithms of the cells beyond:
//
//                             ____
//      ______________________/    \______________________
//        |   |   |   |   |   |  |  |   |   |   |   |   |
//        ... flank ......|gap| line|gap|...... flank ...
//
// A receiver's band has humps, knees, steps and ripple, all far above the radiometer noise. What tells a line from
// them is that its flanks are plain: the baseline fits them much better than it fits the line, they do not rise again,
// and boxcars of that width find little else nearby.
#pragma once

#include "pipeline/stream/selection.hpp"

#include <limits>
#include <span>

namespace ozma::peaks {

inline constexpr float left_out = std::numeric_limits<float>::quiet_NaN();
inline constexpr std::size_t band_over_widest = 8; ///< a line of a tenth of the band may measure a little more

struct WideLine {
    IndexRange bins;   ///< over half its height
    double power = 0;  ///< their mean, over the baseline
    double excess = 0; ///< their sum above the baseline, in the spectrum's units
    double log_chance = 0;
};

/// A spectrum, cut into cells.
struct Cells {
    std::span<const float> power;
    std::size_t bins; ///< in each
    std::vector<float> means;
    std::vector<float> quarters{}; ///< the means of cells a quarter as wide, if there are such
};

/// The line in the cells `first` and `first` + 1, which have three more on each side. A cell sums `cell_shape` powers.
std::optional<WideLine> line_in_boxcar(const Cells& cells, std::size_t first, double cell_shape,
                                       double most_log_chance);

} // namespace ozma::peaks
