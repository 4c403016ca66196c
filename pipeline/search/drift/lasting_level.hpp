// One spectrum shows the noise's level only coarsely. Over all the time it can be measured finely, and what the rows'
// levels missed can be divided out of the window: humps, and dips.
#pragma once

#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/noise/blocks.hpp"
#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

/// The power of some evenly spaced columns over the present level. Each column's is the median of a few spans of time,
/// which passes over bursts and over tracks that cross.
class LastingLevel {
public:
    /// `noise` is [row]. One in every `spacing` columns is measured.
    LastingLevel(PowerWindow& power_window, const TrackPlan& plan, std::span<const RowNoise> noise, Columns columns,
                 std::size_t spacing);

    /// The level of some neighbours among those columns, from their median, which passes over lines. It is 1 unless
    /// most of them have data. Its error is that of so many `independent` values of noise.
    [[nodiscard]] Estimate level(Columns columns, double independent) const;
    /// How many times more than that it errs, where the columns have a ripple.
    [[nodiscard]] float ripple_factor(Columns columns) const;

private:
    [[nodiscard]] std::vector<float> with_data(Columns columns) const;

    Column first_;
    std::size_t spacing_;
    std::vector<float> ratios_; // [measured column]; NaN without data
    float noise_scatter_ = 1;   // of those
};

/// Cuts a list into runs of neighbours, each of which is measured at once. `joins(i)` says if i is next to i - 1.
template <typename Joins>
std::vector<IndexRange> runs_of_neighbours(std::size_t count, Joins joins) {
    constexpr std::size_t longest = 8;
    std::vector<IndexRange> runs;
    for (std::size_t i = 0; i < count; ++i)
        if (i > 0 && runs.back().size() < longest && joins(i))
            ++runs.back().end;
        else
            runs.push_back({i, i + 1});
    return runs;
}

} // namespace ozma::drift
