#pragma once

#include <span>
#include <vector>

namespace ozma::drift {

/// How the noise level under a single spectrum is measured. kernels/drift/rows.cl does the same.
///
/// Each block of bins gives a clipped mean. A running median over five blocks then keeps slopes and steps, but drops
/// blocks that a strong signal has lifted. The level is interpolated linearly between the blocks' middles.
struct LevelRule {
    /// Each bin is a sum of `gamma_shape` powers.
    LevelRule(std::size_t bins, double gamma_shape);

    std::size_t block_bins;
    std::size_t blocks;     ///< the last takes in any bins that are left over
    float first_guess;      ///< a block's geometric mean times this lies somewhat above its level
    float clip;             ///< powers are clipped at this many times the level
    float clipped_to_level; ///< corrects the clipped mean of noise to its true mean
};

/// Adds gamma_shape * (power / level - 1) to the cell of each power. `levels` receives the blocks' levels.
void add_excess(const LevelRule& rule, std::span<const float> powers, std::size_t bin_columns, float gamma_shape,
                std::vector<float>& levels, std::span<float> cells);

} // namespace ozma::drift
