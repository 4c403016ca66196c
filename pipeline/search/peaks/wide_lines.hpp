#pragma once

#include "pipeline/search/peaks/boxcar.hpp"

#include <functional>

namespace ozma::peaks {

struct WideSearch {
    /// How many powers a bin's value sums, to judge by the scatter of a mean of `width` bins there.
    std::function<double(std::size_t bin, std::size_t width)> gamma_shape;
    double most_shape = 1; ///< that it gives anywhere
    double bins_per_value = 1;
    /// The log of the false alarms that the whole spectrum may give.
    double log_false_alarms = 0;
    /// Whether the caller can account for a line in another way.
    std::function<bool(const WideLine&)> is_explained = [](const WideLine&) { return false; };
};

/// Finds lines that are several bins wide, by boxcars of all widths up to an eighth of the band.
/// Bins that are NaN are left out. No two of the lines overlap, unless one is far narrower.
std::vector<WideLine> find_wide_lines(std::span<const float> whole, const WideSearch& search);

} // namespace ozma::peaks
