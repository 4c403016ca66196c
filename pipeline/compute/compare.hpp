#pragma once

#include "pipeline/compute/checker.hpp"

#include <cmath>
#include <span>

namespace ozma {

/// Throws MismatchError unless a device's values are within 0.1% of the host's, by their L2 norm. `level` is a mean
/// that was subtracted from each value. Rounding errors scale with it, so it widens the tolerance. What overflowed on
/// the host is passed over.
inline void require_close(std::span<const float> device, std::span<const float> host, std::string_view what,
                          double level = 0) {
    double error = 0;
    double size = 0;
    for (std::size_t i = 0; i < host.size(); ++i)
        if (const double own = host[i]; std::isfinite(own)) {
            error += (device[i] - own) * (device[i] - own);
            size += own * own + level * level / 100;
        }
    if (!(error <= 1e-6 * size))
        throw MismatchError(fmt::format("{} differ by {:.2g} of their size", what, std::sqrt(error / size)));
}

} // namespace ozma
