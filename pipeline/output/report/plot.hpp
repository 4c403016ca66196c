#pragma once

#include "pipeline/output/report/ticks.hpp"
#include "pipeline/result/picture.hpp"

namespace ozma::report {

/// In pixels, at the size that its text is meant for.
struct Size {
    double width = 0;
    double height = 0;
};

inline constexpr Size small_plot{330, 250};
inline constexpr Size wide_plot{1300, 290};

/// report.css says how each looks.
enum class Ink : std::uint8_t { data, highest, guide, mark };

/// A frame with axes, as SVG. What is added later lies on top.
class Plot {
public:
    Plot(std::string title, Axis x, Axis y, Size size);
    /// The colours or the curve span `values`, if that is given.
    Plot(const Panel& panel, Size size, std::optional<Interval> values = {});

    void add_line(std::span<const Point> points, Ink ink);
    void add_masked(Interval x);
    /// For elements that are placed by pixel().
    void add_svg(std::string_view elements) { content_ += elements; }
    [[nodiscard]] Point pixel(Point point) const;
    [[nodiscard]] std::string svg() const;

private:
    struct ColourBar {
        std::string quantity;
        Interval range;
    };

    [[nodiscard]] Size inner() const;
    [[nodiscard]] std::string axes_svg() const;
    [[nodiscard]] std::string colour_bar_svg() const;

    std::string title_;
    Axis x_;
    Axis y_;
    Size size_;
    std::optional<ColourBar> bar_;
    std::string content_;
};

Axis axis_of(const Scale& scale);
/// A point at the middle of each cell.
std::vector<Point> points_of(const Scale& x, std::span<const float> values);
/// The range of the points' heights, with a margin.
Interval range_of(std::span<const Point> points);
/// What a plot of the panel spans by itself.
Interval range_of(const Panel& panel);

} // namespace ozma::report
