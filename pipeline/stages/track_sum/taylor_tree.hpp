#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ozma::drift {

/// A Taylor tree (Taylor 1974, A&AS 15, 367), as tables that the host and the kernels both follow.
///
/// Tracks of similar slope nearly coincide over a few rows, so they can share the sum over those rows. The first stage
/// sums short blocks of rows along a few slopes. Each later stage adds the sums of neighbouring blocks, shifted so that
/// they line up, along finer slopes. Taylor joins two blocks at a time; this joins about ten, for any number of rows.
///
///     row 0  x . . . . .  }  block A, slope 1
///     row 1  . x . . . .  }
///     row 2  . . x . . .  }  block B, slope 1      track[start] = A[start] + B[start + 2]
///     row 3  . . . x . .  }
///
/// A "result" of a stage is one block at one slope. It holds a sum for each start in a strip of columns.
struct TaylorTree {
    /// Adds result `row` of the previous stage, or in the first stage that row of the window, from column `shift` on.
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
    TaylorTree(std::size_t rows, double lowest_slope, double highest_slope);

    /// The floats that a strip needs between two stages.
    [[nodiscard]] std::size_t stage_floats(std::size_t strip_columns) const;
    /// The additions that one start takes, over all slopes.
    [[nodiscard]] std::size_t additions() const;

    std::vector<Stage> stages;
    std::vector<double> slopes; ///< [result of the last stage]
};

} // namespace ozma::drift
