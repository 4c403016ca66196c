// Weighted least squares with uniform cubic B-splines.
//
// The model of a value is the sum of `Parts` terms, each a known regressor times a spline of the value's place. Only
// four B-splines are not 0 at any place, so the normal equations are banded.
#pragma once

#include "pipeline/core/number.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace ozma::dispersed {

/// The sums of the normal equations over values that have nearly one place.
template <std::size_t Parts>
struct SplineBlock {
    double place = 0;                                    ///< from 0 to 1
    std::array<std::array<double, Parts>, Parts> gram{}; ///< of the regressors
    std::array<double, Parts> products{};                ///< of the regressors with the values
};

template <std::size_t Parts>
class Spline {
public:
    /// `stiffness` weights the coefficients' squared second differences, as so many values would.
    Spline(std::span<const SplineBlock<Parts>> blocks, std::size_t pieces, double stiffness) : pieces_(pieces) {
        const double ridge = std::min(1e-3, stiffness); // for what no value determines
        constexpr std::array<double, 3> bend{1, -2, 1};
        std::vector<Row> rows(Parts * (pieces + 3), {ridge});
        std::vector<double> products(rows.size());
        for (const SplineBlock<Parts>& block : blocks) {
            const auto [first, values] = basis_at(block.place);
            for (std::size_t i = 0; i < band; ++i) {
                products[Parts * first + i] += values[i / Parts] * block.products[i % Parts];
                for (std::size_t j = i; j < band; ++j)
                    rows[Parts * first + i][j - i] +=
                        values[i / Parts] * values[j / Parts] * block.gram[i % Parts][j % Parts];
            }
        }
        for (std::size_t first = 0; first + 2 * Parts < rows.size(); ++first)
            for (std::size_t i = 0; i < bend.size(); ++i)
                for (std::size_t j = i; j < bend.size(); ++j)
                    rows[first + Parts * i][Parts * (j - i)] += stiffness * bend[i] * bend[j];
        coefficients_ = solve_banded(std::move(rows), products);
        for (std::size_t i = 0; i < products.size(); ++i)
            explained_ += products[i] * coefficients_[i];
    }

    [[nodiscard]] std::size_t pieces() const { return pieces_; }
    /// By how much the fit lowers the sum of squares.
    [[nodiscard]] double explained() const { return explained_; }
    /// That in variances, less the cost of the parameters. The better of two fits has the higher score.
    [[nodiscard]] double score(double variance) const {
        return explained_ / variance - to_double(coefficients_.size()) * cost_of_parameter;
    }

    [[nodiscard]] std::array<double, Parts> at(double place) const {
        const auto [first, values] = basis_at(place);
        std::array<double, Parts> sums{};
        for (std::size_t i = 0; i < band; ++i)
            sums[i % Parts] += values[i / Parts] * coefficients_[Parts * first + i];
        return sums;
    }

    /// Over all places.
    [[nodiscard]] std::array<double, Parts> mean() const {
        constexpr std::array<double, 4> areas{1.0 / 24, 11.0 / 24, 11.0 / 24, 1.0 / 24}; // within a piece
        std::array<double, Parts> sums{};
        for (std::size_t piece = 0; piece < pieces_; ++piece)
            for (std::size_t i = 0; i < band; ++i)
                sums[i % Parts] += areas[i / Parts] * coefficients_[Parts * piece + i] / to_double(pieces_);
        return sums;
    }

    static constexpr double cost_of_parameter = 3; ///< in variances, of which chance explains one

private:
    static constexpr std::size_t band = 4 * Parts;
    using Row = std::array<double, band>; // a matrix's elements, from its diagonal on

    // The first of the four B-splines that are not 0 at a place, and their values.
    [[nodiscard]] std::pair<std::size_t, std::array<double, 4>> basis_at(double place) const {
        const std::size_t first = std::min(static_cast<std::size_t>(place * to_double(pieces_)), pieces_ - 1);
        const double t = place * to_double(pieces_) - to_double(first);
        const double s = 1 - t;
        return {first, {s * s * s / 6, 2.0 / 3 - t * t * (1 - t / 2), 2.0 / 3 - s * s * (1 - s / 2), t * t * t / 6}};
    }

    // Solves a positive definite system by Gaussian elimination.
    static std::vector<double> solve_banded(std::vector<Row> rows, std::vector<double> values) {
        const std::size_t size = rows.size();
        for (std::size_t i = 0; i < size; ++i)
            for (std::size_t k = 1; k < band && i + k < size; ++k) {
                const double factor = rows[i][k] / rows[i][0];
                for (std::size_t j = k; j < band; ++j)
                    rows[i + k][j - k] -= factor * rows[i][j];
                values[i + k] -= factor * values[i];
            }
        for (std::size_t i = size; i-- > 0;) {
            for (std::size_t k = 1; k < band && i + k < size; ++k)
                values[i] -= rows[i][k] * values[i + k];
            values[i] /= rows[i][0];
        }
        return values;
    }

    std::size_t pieces_;
    std::vector<double> coefficients_; // [B-spline][part]
    double explained_ = 0;
};

} // namespace ozma::dispersed
