// Burst masking: finds impulsive interference, without masking bright pulses.
//
// The band is cut into up to 64 strips. Boxcars of doubling width run along each strip and along their sum. A stretch
// far above the noise is grown to its full length, and is masked only if it is not dispersed: it is kept if shifting
// the strips for some DM gives a clearly higher S/N than DM 0 does.
//
//     strip 0   . . # . . . . # . . . . . . . . . . .
//     strip 1   . . # . . . . . # . . . . . # # # . .
//     strip 2   . . # . . . . . . . # . . . . . . . .   time ->
//                 masked       kept         masked, in one strip
#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"
#include "pipeline/stream/selection.hpp"

#include <span>

namespace ozma::dispersed {

inline constexpr std::size_t max_strips = 64;

/// Power against time in one part of the band. It is scaled as Level describes, but has its mean until centre().
struct Strip {
    IndexRange channels;      ///< the channels that the strip sums, or the one that it is a part of
    double delay = 0;         ///< in columns, at DM 1
    double gamma_shape = 0;   ///< of one cell; 0 if there are no data
    std::vector<float> cells; ///< [column]; NaN where there are no data

    /// Subtracts the mean of the cells that are not outliers. Missing cells become 0.
    void centre();
    [[nodiscard]] double sum_in(IndexRange columns) const;
    /// A quick test on a centred strip: false means that no stretch exceeds `sigma`.
    [[nodiscard]] bool may_exceed(double sigma) const;
};

/// A chunk's power in a few strips.
struct Spectrogram {
    std::vector<Strip> strips;
    std::size_t column_samples = 1;

    [[nodiscard]] std::size_t columns() const { return strips.front().cells.size(); }
    /// Widens a stretch on each side, by one column and 1 / `parts` of its length.
    [[nodiscard]] IndexRange padded(IndexRange stretch, std::size_t parts) const;
    /// Centres the strips and sorts them by their delays. Returns their sum.
    Strip arrange();
};

/// An even sample of the cells that are not missing, large enough for a median.
std::vector<float> sample_of_cells(std::span<const float> cells);

/// A rectangle to mask.
struct Burst {
    IndexRange columns;
    IndexRange channels;
};

/// Finds none if the plan's largest DM sweeps over too few columns to be told from DM 0.
std::vector<Burst> find_bursts(Spectrogram spectrogram, const DmPlan& plan);

} // namespace ozma::dispersed
