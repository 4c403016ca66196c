// Where a signal lies among the bins of its subband.
#pragma once

#include "pipeline/core/number.hpp"
#include "pipeline/result/candidate.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma {

/// The fractional bin of a frequency, which may lie outside the subband.
inline double bin_at(const Axes& axes, std::size_t subband, double frequency_hz) {
    return (frequency_hz - axes.frequency_hz(subband, 0)) / axes.bin_step_hz(subband);
}

inline std::size_t nearest_bin(const Axes& axes, double bin) {
    return static_cast<std::size_t>(std::clamp(std::round(bin), 0.0, to_double(axes.bins() - 1)));
}

/// The `dc` and `edge` flags of a signal that moves from `first_bin` to `last_bin`. Either may lie outside the subband.
inline std::vector<Flag> place_flags(const Axes& axes, double first_bin, double last_bin) {
    constexpr double edge_fraction = 0.01;
    const auto [low, high] = std::minmax(first_bin, last_bin);
    std::vector<Flag> flags;
    if (const auto zero_bin = axes.zero_bin();
        zero_bin && low > to_double(*zero_bin) - 1.5 && high < to_double(*zero_bin) + 1.5)
        flags.push_back(Flag::dc);
    if (std::min(low, to_double(axes.bins() - 1) - high) < edge_fraction * to_double(axes.bins()))
        flags.push_back(Flag::edge);
    return flags;
}

} // namespace ozma
