#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ozma::drift {

/// Sums along straight tracks through any number of rows, as tables that both back ends follow.
///
/// The first stage sums a few rows along each of a few slopes. Each later one joins a few neighbouring results along
/// finer slopes, until a result spans all rows. Every result is a row of sums, one for each start in a strip of
/// columns.
struct Tree {
    /// Adds `row` of the stage before, or of the window, from column `shift` on.
    struct Term {
        std::int32_t row = 0;
        std::int32_t shift = 0;
    };

    struct Stage {
        std::vector<Term> terms;
        std::vector<std::uint32_t> first_terms{0}; ///< [result], then the end
        std::size_t extra_columns = 0;             ///< by which its results are wider than the strip

        [[nodiscard]] std::size_t results() const { return first_terms.size() - 1; }
        [[nodiscard]] std::span<const Term> terms_of(std::size_t result) const {
            return {terms.data() + first_terms[result], terms.data() + first_terms[result + 1]};
        }
    };

    /// Slopes are in columns a row. Those of neighbouring tracks differ by one column over all rows.
    Tree(std::size_t rows, double lowest_slope, double highest_slope);

    /// The floats that a strip needs between two stages.
    [[nodiscard]] std::size_t stage_floats(std::size_t strip_columns) const;
    /// For each start.
    [[nodiscard]] std::size_t additions() const;

    std::vector<Stage> stages;
    std::vector<double> slopes; ///< [result of the last stage]
};

} // namespace ozma::drift
