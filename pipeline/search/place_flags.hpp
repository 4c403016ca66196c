#pragma once

#include "pipeline/number.hpp"
#include "pipeline/search/candidate.hpp"
#include "pipeline/stream/axes.hpp"

namespace ozma {

/// The flags of a signal that moves from one bin of its subband to another, or stays. They may lie outside it.
inline std::vector<Flag> place_flags(const Axes& axes, double first_bin, double last_bin) {
    constexpr double edge_share = 0.01;
    const auto [low, high] = std::minmax(first_bin, last_bin);
    std::vector<Flag> flags;
    if (const auto zero_bin = axes.zero_bin(); zero_bin && low > real(*zero_bin) - 1.5 && high < real(*zero_bin) + 1.5)
        flags.push_back(Flag::dc);
    if (std::min(low, real(axes.bins() - 1) - high) < edge_share * real(axes.bins()))
        flags.push_back(Flag::edge);
    return flags;
}

} // namespace ozma
