#include "pipeline/pictures/canvas.hpp"

#include "pipeline/core/statistics.hpp"

namespace ozma::pictures {
namespace {

using Measure = double (Cell::*)() const;

Panel panel_of(const Canvas& canvas, std::string title, std::string quantity, Measure measure) {
    Panel panel{std::move(title),
                canvas.x,
                canvas.y.cells > 1 ? std::optional(canvas.y) : std::nullopt,
                std::move(quantity),
                {}};
    for (const Cell& cell : canvas.cells)
        panel.values.push_back(static_cast<float>((cell.*measure)()));
    return panel;
}

// The medians of the cells' means and of their counts, if any has data.
std::optional<std::pair<double, double>> typical(std::span<const Cell> cells) {
    std::vector<float> means;
    std::vector<float> counts;
    for (const Cell& cell : cells)
        if (std::isfinite(cell.mean())) {
            means.push_back(static_cast<float>(cell.mean()));
            counts.push_back(static_cast<float>(cell.count));
        }
    if (means.empty())
        return std::nullopt;
    return std::pair(median(means), median(counts));
}

} // namespace

Canvas Canvas::with_rows(std::size_t most) const {
    std::size_t rows = std::min(most, y.cells);
    while (y.cells % rows != 0)
        --rows;
    const std::size_t together = y.cells / rows;
    Canvas fewer(x, {y.label, y.unit, y.first, y.step * to_double(together), rows});
    for (std::size_t index = 0; index < y.cells; ++index)
        for (std::size_t column = 0; column < x.cells; ++column)
            fewer.row(index / together)[column] += row(index)[column];
    return fewer;
}

Canvas Canvas::with_columns(IndexRange columns) const {
    Canvas cut({x.label, x.unit, x.first + to_double(columns.first) * x.step, x.step, columns.size()}, y);
    for (std::size_t index = 0; index < y.cells; ++index)
        std::ranges::copy(row(index).subspan(columns.first, columns.size()), cut.row(index).begin());
    return cut;
}

Canvas Canvas::transposed() const {
    Canvas turned(y, x);
    for (std::size_t index = 0; index < y.cells; ++index)
        for (std::size_t column = 0; column < x.cells; ++column)
            turned.row(column)[index] = row(index)[column];
    return turned;
}

void Canvas::divide_by_noise(double gamma_shape) {
    const auto [mean, count] = typical(cells).value_or(std::pair(0.0, 0.0));
    if (mean <= 0)
        return;
    const double level = mean / gamma_quantile(count * gamma_shape, 0.5);
    for (Cell& cell : cells)
        cell.sum /= level;
}

void Canvas::level_rows() {
    constexpr double outlier_snr = 4;
    for (std::size_t index = 0; index < y.cells; ++index) {
        const double middle = typical(row(index)).value_or(std::pair(0.0, 0.0)).first;
        Cell quiet;
        for (const Cell& cell : row(index))
            if (std::abs(cell.mean() - middle) * std::sqrt(cell.count) < outlier_snr)
                quiet += cell;
        for (Cell& cell : row(index))
            cell.sum -= cell.count * (quiet.count > 0 ? quiet.mean() : middle);
    }
}

Panel Canvas::powers(std::string title) const {
    return panel_of(*this, std::move(title), "Power / noise", &Cell::mean);
}

Panel Canvas::snrs(std::string title) const {
    return panel_of(*this, std::move(title), "S/N", &Cell::snr);
}

} // namespace ozma::pictures
