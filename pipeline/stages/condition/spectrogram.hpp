// A chunk's power in a few strips of the band, in which conditioning looks for what channels have in common.
#pragma once

#include "pipeline/stages/dm_plan/dm_plan.hpp"

#include <span>

namespace ozma::dispersed {

inline constexpr std::size_t max_strips = 64;

/// Either, both or none of the two below.
using Signs = unsigned;
inline constexpr Signs upwards = 1;
inline constexpr Signs downwards = 2;

/// Power against time in one part of the band. It is scaled as Level describes, but has its mean until centre().
struct Strip {
    IndexRange channels;      ///< the channels that the strip sums, or the one that it is a part of
    double delay = 0;         ///< in columns, at DM 1
    double gamma_shape = 0;   ///< of one cell; 0 if there are no data
    std::vector<float> cells; ///< [column]; NaN where there are no data

    /// Subtracts the mean of the cells that are neither outliers nor in a wide pulse. Missing cells become 0.
    void centre();
    [[nodiscard]] double sum_in(IndexRange columns) const;
    /// A quick test on a centred strip. In a direction that it does not return, no stretch exceeds `sigma`.
    [[nodiscard]] Signs may_exceed(double sigma) const;
};

/// A chunk's power in a few strips.
struct Spectrogram {
    std::vector<Strip> strips;
    std::size_t column_samples = 1;

    [[nodiscard]] std::size_t columns() const { return strips.front().cells.size(); }
    /// Widens a stretch on each side, by one column and 1 / `parts` of its length.
    [[nodiscard]] IndexRange padded(IndexRange stretch, std::size_t parts) const;
    /// Centres the strips and sorts them by their delays. Whoever makes a spectrogram does this last.
    void arrange();
    /// The sum of the strips.
    [[nodiscard]] Strip sum() const;
    /// The sums of the band's two halves, then of its quarters, and so on to sixteenths of at least `fewest_strips`.
    [[nodiscard]] std::vector<std::vector<Strip>> halvings(std::size_t fewest_strips) const;
};

/// An even sample of the cells that are not missing, large enough for a median.
std::vector<float> sample_of_cells(std::span<const float> cells);

/// What is shown to have a lower DM than this is not sought: it is outside the plan's range, or under `sky_dm`.
double least_sought_dm(const DmPlan& plan, double sky_dm);
/// The nearest known pulsars have DMs of 2.4 and more.
inline constexpr double nearest_pulsar_dm = 2;

} // namespace ozma::dispersed
