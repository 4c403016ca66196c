#pragma once

#include "pipeline/stream/selection.hpp"

#include <string>

namespace ozma::report {

/// The values that the colours should span: all of the noise, and enough above it to tell a signal by.
Interval colour_range(std::span<const float> values);

/// A PNG as a data URL. `values` is [row][column] from the bottom up, and NaN is grey.
std::string image_url(std::span<const float> values, std::size_t columns, Interval range);

} // namespace ozma::report
