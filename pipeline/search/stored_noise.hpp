// Stored spectra do not say how many FFTs they sum, or how they were rescaled. docs/peaks.md explains the estimate.
#pragma once

#include "pipeline/stream/axes.hpp"

namespace ozma {

/// With `offset` added, noise in one bin of one spectrum scatters like a mean of `shape` powers.
struct StoredNoise {
    double shape = 1;
    double offset = 0;
    double bins_per_value = 1; ///< see window.hpp
    bool zero_is_missing = false;
    double faintest_level = 0;      ///< with the offset: below it, integers are too coarse for the noise
    double least_steady_signal = 0; ///< likewise: a bin that stays at a lower value was filled in
};

/// From patches spread over the selected spectra.
StoredNoise estimate_noise(const Recording& recording, const Axes& axes);

} // namespace ozma
