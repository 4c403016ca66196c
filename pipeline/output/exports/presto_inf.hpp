#pragma once

#include "pipeline/output/exports/series.hpp"
#include "pipeline/stream/axes.hpp"

#include <string>

namespace ozma {

/// A dedispersed series, with the times of the top of a run's band.
struct DescribedSeries {
    std::string stem; ///< its file's name without .dat
    std::size_t run = 0;
    double dm = 0;
    double start_s = 0; ///< from the recording's start
    SeriesLayout layout;
};

/// The text of PRESTO's .inf file. An unknown start, position or frequency is 0 in it.
std::string presto_description(const Axes& axes, const DescribedSeries& series);

} // namespace ozma
