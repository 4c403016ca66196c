#pragma once

#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

/// The noise of one row's cells.
struct RowNoise {
    float powers = 0; ///< how many each cell sums
    float weight = 1; ///< of a cell in a sum over rows
};

/// A copy, on the host, of the cells to each side of a track.
class Cutout {
public:
    /// `noise` is [row], and must outlive the cutout.
    Cutout(PowerWindow& power_window, const TrackPlan& plan, std::size_t chirp, Track track, double half_width,
           std::span<const RowNoise> noise);

    [[nodiscard]] std::size_t rows() const { return noise_.size(); }
    [[nodiscard]] bool has_data(std::size_t row) const { return noise_[row].powers > 0; }

    /// The power of a signal at `column` in one row. For voltages it is interpolated, since columns half a bin apart
    /// sample the spectrum fully. For stored spectra it is the sum of the `width` columns there. Cells that a signal
    /// model has emptied count as missing. The sum has the row's weight.
    [[nodiscard]] PowerSum at(std::size_t row, double column, double width) const;
    [[nodiscard]] PowerSum along(Track track, double width) const;
    struct MedianExcess {
        double excess = 0;  ///< in units of the noise
        double scatter = 0; ///< the standard deviation of `excess` on noise
    };

    /// The excess along a track, from the median over time, which a track that merely crosses does not move. A width of
    /// 0 takes the nearest cells as they are, since interpolation rings beside a strong signal.
    [[nodiscard]] MedianExcess median_along(Track track, double width) const;
    /// The highest excess of one cell within `half_width` of `column`, in units of the noise, and where it is.
    [[nodiscard]] std::pair<double, double> peak(std::size_t row, double column, double half_width) const;

private:
    [[nodiscard]] PowerSum interpolated(std::size_t row, double place) const;
    [[nodiscard]] PowerSum boxed(std::size_t row, double place, double width) const;

    const TrackPlan& plan_;
    std::span<const RowNoise> noise_;
    std::size_t width_;
    std::vector<Column> firsts_; // [row]
    std::vector<float> cells_;   // [row][width]
};

} // namespace ozma::drift
