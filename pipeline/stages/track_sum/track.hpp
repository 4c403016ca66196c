#pragma once

#include <cmath>

namespace ozma::drift {

/// A straight line through the rows of one time segment.
struct Track {
    double start = 0; ///< the column in the middle of the first row
    double slope = 0; ///< columns a row

    [[nodiscard]] double at(double row) const { return start + slope * row; }
};

/// Power added up along a track, each cell with some weight.
struct PowerSum {
    double excess = 0;   ///< over the noise's mean
    double mean = 0;     ///< of the noise
    double variance = 0; ///< of the noise

    PowerSum& operator+=(const PowerSum& other) {
        return *this = {excess + other.excess, mean + other.mean, variance + other.variance};
    }
    [[nodiscard]] double ratio() const { return mean > 0 ? 1 + excess / mean : 1; }
    [[nodiscard]] double snr() const { return variance > 0 ? excess / std::sqrt(variance) : 0; }
    /// On noise, ratio() scatters like a mean of this many powers.
    [[nodiscard]] double gamma_shape() const { return mean * mean / variance; }
};

} // namespace ozma::drift
