#pragma once

#include <span>
#include <vector>

namespace ozma::drift {

/// How the noise under one spectrum is measured. kernels/drift/rows.cl does the same.
///
/// A block of bins gives a mean with outliers clipped. The median of five neighbouring blocks keeps slopes and steps,
/// and drops what a strong signal lifts. The level runs straight from one block's middle to the next.
struct LevelRule {
    /// Each bin is a sum of `gamma_shape` powers.
    LevelRule(std::size_t bins, double gamma_shape);

    std::size_t block_bins;
    std::size_t blocks;     ///< the last takes in any bins that are left over
    float first_guess;      ///< times the geometric mean: somewhat above the level
    float clip;             ///< times the level
    float clipped_to_level; ///< makes up for what clipping takes from noise
};

/// Adds `gamma_shape` (power / level - 1) to each of `cells`, which are as many as the powers.
void add_excess(const LevelRule& rule, std::span<const float> powers, std::size_t bin_columns, float gamma_shape,
                std::vector<float>& levels, std::span<float> cells);

} // namespace ozma::drift
