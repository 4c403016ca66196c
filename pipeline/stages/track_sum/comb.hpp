// Power read off the cells at any place, and summed along many parallel tracks at once.
// kernels/drift/sums.cl has the same formulas.
#pragma once

#include "pipeline/stages/track_sum/grid.hpp"

#include <array>
#include <functional>

namespace ozma::drift {

/// The noise of one row's cells.
struct RowNoise {
    float powers = 0; ///< how many each cell sums
    float weight = 1; ///< of a cell in a sum over rows
};

/// Places between columns are rounded to this many a column.
inline constexpr std::size_t column_phases = 64;
inline constexpr std::size_t lanczos_taps = 8;

/// [phase][tap]: the weights that interpolate at phase / column_phases of a column beyond the fourth tap.
extern const std::array<std::array<float, lanczos_taps>, column_phases> lanczos_weights;

/// The power of a signal at `place` in one row's cells, with the row's weight. For voltages it is interpolated, since
/// columns half a bin apart sample the spectrum fully. For stored spectra it is the sum of the `width` columns there. A
/// width of 0 takes the nearest cell as it is. Empty cells count as missing, and so does a place too near either end.
PowerSum power_at(const Grid& grid, std::span<const float> cells, double place, double width, RowNoise noise);

/// The sum of power_at() along a track through `cells`, [row][cell], where a row starts at its column in `firsts`.
PowerSum power_along(const Grid& grid, std::span<const float> cells, std::span<const Column> firsts, Track track,
                     double width, std::span<const RowNoise> noise);

/// std::llround() is a call, and takes longer than all else that a row costs.
inline std::int64_t nearest_whole(double value) {
    return static_cast<std::int64_t>(value + std::copysign(0.5, value));
}

inline std::int64_t to_phases(double columns) {
    return nearest_whole(columns * column_phases);
}

inline double to_whole_phases(double columns) {
    return to_double(to_phases(columns)) / column_phases;
}

/// With 32 bits of fraction.
inline std::int64_t to_fixed(double columns) {
    return nearest_whole(columns * 0x1p32);
}

/// A track in fixed point, in which the host and a device round its places alike.
struct FixedTrack {
    /// Places are rounded to multiples of `grain_columns`, a power of two, unless that is 0.
    FixedTrack(Track track, double grain_columns)
        : origin(nearest_whole(track.start)), grain(std::max<std::int64_t>(to_fixed(grain_columns), 1)),
          start(to_fixed(track.start - to_double(origin)) + grain / 2), slope(to_fixed(track.slope)) {}

    /// From `origin`.
    [[nodiscard]] std::int64_t at(std::size_t row) const {
        return (start + slope * static_cast<std::int64_t>(row)) & -grain;
    }

    Column origin;
    std::int64_t grain;
    std::int64_t start;
    std::int64_t slope;
};

/// Evenly spaced parallel tracks, its teeth, through some consecutive rows. Each tooth sums power_at() along it.
struct Comb {
    std::size_t chirp = 0;
    std::size_t first_row = 0;
    std::span<const RowNoise> noise; ///< of its rows
    Track track;                     ///< the first tooth
    std::size_t teeth = 1;
    double spacing = 1; ///< whole columns, unless the teeth have a width in stored spectra
    double width = 0;

    [[nodiscard]] FixedTrack first_tooth() const { return {track, width == 0 ? 1 : 1.0 / column_phases}; }
    /// Where the first tooth is in one of its rows, in phases.
    [[nodiscard]] std::int64_t phases_at(std::size_t index) const;
    /// Those that the teeth read in one of its rows. They are as many in every row.
    [[nodiscard]] Columns columns(std::size_t index) const;
};

/// [tooth]. `cells_of` gives the cells of comb.columns(index).
std::vector<PowerSum> sum_comb(const Grid& grid, const Comb& comb,
                               const std::function<std::span<const float>(std::size_t index)>& cells_of);

} // namespace ozma::drift
