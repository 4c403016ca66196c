#pragma once

#include "pipeline/result/picture.hpp"

namespace ozma::pictures {

/// A sum of values, and their count.
struct Cell {
    double sum = 0;
    double count = 0;

    void operator+=(const Cell& other) {
        sum += other.sum;
        count += other.count;
    }
    [[nodiscard]] double mean() const { return count > 0 ? sum / count : no_value; }
    /// For values of mean 0 and variance 1.
    [[nodiscard]] double snr() const { return count > 0 ? sum / std::sqrt(count) : no_value; }
};

/// A grid of sums that becomes a panel.
struct Canvas {
    Canvas(Scale across, Scale up) : x(std::move(across)), y(std::move(up)), cells(x.cells * y.cells) {}

    [[nodiscard]] std::span<Cell> row(std::size_t index) { return std::span(cells).subspan(index * x.cells, x.cells); }
    [[nodiscard]] std::span<const Cell> row(std::size_t index) const {
        return std::span(cells).subspan(index * x.cells, x.cells);
    }

    /// Adds the rows in equal groups, as small as possible, so that at most `most` rows remain.
    [[nodiscard]] Canvas with_rows(std::size_t most) const;
    [[nodiscard]] Canvas with_columns(IndexRange columns) const;
    [[nodiscard]] Canvas transposed() const;
    [[nodiscard]] Canvas with_only_row(std::size_t index) const {
        return transposed().with_columns({index, index + 1}).transposed();
    }

    /// Divides the powers by their noise level. Each value that was added is a mean of `gamma_shape` powers.
    void divide_by_noise(double gamma_shape);
    /// Subtracts each row's mean, which is measured without outliers. The values must have variance 1.
    void level_rows();

    /// A canvas of one row gives a curve.
    [[nodiscard]] Panel powers(std::string title) const;
    [[nodiscard]] Panel snrs(std::string title) const;

    Scale x;
    Scale y;
    std::vector<Cell> cells; ///< [y][x]
};

/// How many rows a signal can be cut into, and still be seen in each.
inline std::size_t rows_for(double snr, std::size_t most) {
    constexpr double visible_snr = 3;
    constexpr double fewest = 8;
    return static_cast<std::size_t>(std::clamp(std::pow(snr / visible_snr, 2), fewest, to_double(most)));
}

} // namespace ozma::pictures
