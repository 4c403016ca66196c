#pragma once

#include "pipeline/search/peaks/mean_spectrum.hpp"

namespace ozma::peaks {

/// A bin with a larger fraction of blanks is dead.
inline constexpr float most_blank = 0.75F;

struct Line {
    std::size_t bin = 0; ///< its strongest, or the middle one if it has many
    double power = 0;
    double sigma = 0;
    IndexRange half_power{};
    IndexRange hill{};      ///< the same with what it stands on, if that is over half of its height
    IndexRange body{};      ///< the bins that are not much weaker
    double body_excess = 0; ///< their powers above the noise, summed
    bool is_summed = false;
    bool is_narrow = false; ///< no wider than the window can make a tone, though it may stand on a wider line
    bool is_tone = false;   ///< narrow, and far above whatever it stands on
};

/// Of all widths, by rising bin. `blank` is empty, or has the fraction of each bin's values that were filled in.
std::vector<Line> find_lines(const MeanSpectrum& mean, std::span<const float> blank = {});

} // namespace ozma::peaks
