#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>

namespace ozma {

/// Stands for very many computed values. Rounding hardly moves it, their order does not matter, and there is no way to
/// it but to compute them.
struct Digest {
    std::array<double, 8> sums{}; ///< each takes the values with signs of its own
    double squares = 0;           ///< of the sizes that their rounding goes by

    /// `place` tells the value from all others.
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

    [[nodiscard]] bool agrees_with(const Digest& other) const {
        const auto [least, most] = std::minmax({squares, other.squares});
        // One may have a value, of next to nothing, that the other's rounding left out.
        const double tolerance = 5e-4 * std::sqrt(least > 0 ? least : std::min(most, 1.0));
        return std::ranges::equal(sums, other.sums, [&](double a, double b) { return std::abs(a - b) <= tolerance; });
    }
};

} // namespace ozma
