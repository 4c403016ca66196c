// Tests a significant track again, against the local level: beside the track, and at the track's frequencies at other
// times. This rejects bends in the bandpass, and slices through broad signals.
//
//     | side_cells | gap | core | track | core | gap | side_cells |   -> frequency
#pragma once

#include "pipeline/search/drift/track_fit.hpp"

namespace ozma::drift {

inline constexpr int side_cells = 32; ///< on each side, which give the level there
inline constexpr int wide_cells = 4;  ///< a core this wide is flagged
inline constexpr int most_core_cells = 48;

/// The cells below and above a track that belong to its signal.
using Core = std::array<int, 2>;

/// A fit that has passed its threshold, `log_chance`.
struct Detection {
    Fit fit; ///< as wide as a cell
    double log_chance = 0;
};

bool is_significant(double ratio, double gamma_shape, double log_chance);

/// The sums along the tracks that run beside a fitted one, a cell apart, as far as its widest core and sides reach.
class Sides {
public:
    static Comb comb(std::size_t chirp, const Fit& fit, std::span<const RowNoise> noise);

    /// `sums` are that comb's.
    explicit Sides(std::span<const PowerSum> sums);

    /// Those of `count` tracks on side 0 (below) or 1, from `first` cells out.
    [[nodiscard]] std::vector<float> ratios(std::size_t side, int first, int count) const;

private:
    static constexpr int reach = most_core_cells + 1 + side_cells;

    std::vector<float> ratios_;
};

/// The excess of a broad signal that the track rides on, or 0.
double pedestal_under(const Sides& sides, const Fit& fit);

/// Whether the track is still significant against its local level. The edge of a plateau is not, nor is a slice through
/// a signal with another drift: each is no higher than one of its sides.
bool stands_out(const Cutout& cutout, const Sides& sides, const Detection& detection, Core core);

/// Whether stands_out() could hold with any core. It needs no cutout.
bool may_stand_out(const Sides& sides, const Detection& detection);

} // namespace ozma::drift
