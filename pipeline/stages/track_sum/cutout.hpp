#pragma once

#include "pipeline/stages/track_sum/power_window.hpp"

namespace ozma::drift {

/// The cells to each side of a track, on the host.
class Cutout {
public:
    /// Asks for the cells within `half_width` columns of a track.
    static Cut around(const TrackPlan& plan, std::size_t chirp, Track track, double half_width);

    /// Asks for all that a climb from there may read.
    static Cut for_climb(const TrackPlan& plan, std::size_t chirp, Track track, double cell) {
        return around(plan, chirp, track, (fit_cells + 1) * cell);
    }

    /// `cells` are those of `cut`, and `noise` is [row]. It keeps references to all.
    Cutout(const TrackPlan& plan, const Cut& cut, std::span<const float> cells, std::span<const RowNoise> noise)
        : plan_(plan), noise_(noise), width_(cut.width), firsts_(cut.firsts), cells_(cells) {}

    [[nodiscard]] std::size_t rows() const { return noise_.size(); }
    [[nodiscard]] std::span<const RowNoise> noise() const { return noise_; }
    [[nodiscard]] bool has_data(std::size_t row) const { return noise_[row].powers > 0; }

    /// As power_at().
    [[nodiscard]] PowerSum at(std::size_t row, double column, double width) const {
        return power_at(plan_, cells_.subspan(row * width_, width_), column - to_double(firsts_[row]), width,
                        noise_[row]);
    }
    [[nodiscard]] PowerSum along(Track track, double width) const {
        return power_along(plan_, cells_, firsts_, track, width, noise_);
    }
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
    const TrackPlan& plan_;
    std::span<const RowNoise> noise_;
    std::size_t width_;
    std::span<const Column> firsts_; // [row]
    std::span<const float> cells_;   // [row][width]
};

} // namespace ozma::drift
