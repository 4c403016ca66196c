// What a candidate looks like, as numbers. The searches make these, results.h5 keeps them, and the report draws them.
#pragma once

#include "pipeline/core/number.hpp"
#include "pipeline/result/candidate.hpp"
#include "pipeline/stream/selection.hpp"

namespace ozma {

inline constexpr std::size_t default_pictures = 24;
inline constexpr std::size_t most_pictures = 1000;

/// Equal cells along one axis.
struct Scale {
    std::string label;
    std::string unit; ///< with no prefix
    double first = 0; ///< the low edge of the first cell
    double step = 1;  ///< above 0
    std::size_t cells = 0;

    /// A cell whose middle is 0, and `half` more on each side.
    static Scale around_zero(std::string label, std::string unit, double step, std::size_t half) {
        return {std::move(label), std::move(unit), -(to_double(half) + 0.5) * step, step, 2 * half + 1};
    }

    [[nodiscard]] double end() const { return first + to_double(cells) * step; }
    [[nodiscard]] double middle(std::size_t cell) const { return first + (to_double(cell) + 0.5) * step; }
    [[nodiscard]] std::size_t nearest_cell(double value) const {
        const double place = (value - first) / step;
        return place > 0 ? static_cast<std::size_t>(std::min(place, to_double(cells - 1))) : 0;
    }
};

inline constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

struct Point {
    double x = no_value;
    double y = no_value;
};

/// An image or, with no `y`, a curve.
struct Panel {
    std::string title;
    Scale x;
    std::optional<Scale> y;
    std::string quantity;
    std::vector<float> values;  ///< [y][x], NaN where there are no data
    std::vector<Point> guide{}; ///< a line to draw over the panel; a point without values breaks it
};

struct Picture {
    std::size_t candidate = 0; ///< its row among the result's
    std::string caption;
    std::vector<Panel> panels;
};

/// Two lines, `gap` to the left and right of a path, which mark the path without hiding it.
std::vector<Point> flanking(std::span<const Point> path, double gap);

/// Chooses up to `count` of the rows in `among` for pictures, best first: each kind in turn, and those that are flagged
/// as interference only after all the others.
std::vector<std::size_t> rows_to_picture(std::span<const Candidate> candidates, std::span<const std::size_t> among,
                                         std::size_t count);

std::vector<std::size_t> all_rows(std::span<const Candidate> candidates);

} // namespace ozma
