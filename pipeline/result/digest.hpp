#pragma once

#include "pipeline/storage/state.hpp"
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>

namespace ozma {

/// A checksum of very many floating-point results, by which two runs can be compared even if neither has a candidate.
/// It hardly changes with rounding or with the values' order, and cannot be had without doing the computation.
struct Digest {
    std::array<double, 8> sums{}; ///< each adds the values with its own pseudo-random signs
    double squares = 0;           ///< the sum of the squared `size`s, which sets the tolerance

    /// `place` identifies the value, and picks its signs. The value's rounding error is proportional to `size`.
    void add(std::uint64_t place, double value, double size) {
        if (!std::isfinite(value))
            return;
        for (int round = 0; round < 2; ++round)
            place = (place ^ place >> 29) * 0x9E3779B97F4A7C15 + 1;
        for (std::size_t i = 0; i < sums.size(); ++i)
            sums.at(i) += (place >> (63 - i) & 1) != 0 ? value : -value;
        squares += size * size;
    }

    void add(const Digest& other) {
        std::ranges::transform(sums, other.sums, sums.begin(), std::plus{});
        squares += other.squares;
    }

    void store(State& state) { state("sums", sums)("squares", squares); }

    [[nodiscard]] bool agrees_with(const Digest& other) const {
        const auto [least, most] = std::minmax({squares, other.squares});
        // One digest may hold a tiny value that rounding kept out of the other.
        const double tolerance = 5e-4 * std::sqrt(least > 0 ? least : std::min(most, 1.0));
        return std::ranges::equal(sums, other.sums, [&](double a, double b) { return std::abs(a - b) <= tolerance; });
    }
};

} // namespace ozma
