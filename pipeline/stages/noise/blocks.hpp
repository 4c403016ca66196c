// The parts of the noise model that work on blocks of values. Most callers want local_noise.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <utility>
#include <vector>

namespace ozma {

/// The scales at which a caller wants the noise followed. What the blocks give is joined by ramps, from node to node:
///
///     nodes    0    1         2         3    4     the line's two ends, and the middle of each block
///     ramps    |  0 |    1    |    2    |  3 |
///     blocks   |    0    |    1    |    2    |
struct BlockRule {
    std::size_t size = 64; ///< values in a block, or somewhat more so that equal blocks fill the line
    /// Blocks to each side in the running median, at most 8. A signal that touches no more blocks than this is ignored.
    std::size_t reach = 2;
    /// Blocks to each side over which a parabola is fitted where the noise is smooth; 0 for none, or else at least 8.
    std::size_t smoothing = 0;
    float correlation = 1; ///< how many neighbouring values are worth one independent value

    [[nodiscard]] std::size_t count(std::size_t values) const { return std::max<std::size_t>(values / size, 1); }
    /// The first value of a block, or the end of the line for the block after the last.
    [[nodiscard]] std::size_t first(std::size_t block, std::size_t values) const {
        return block * values / count(values);
    }
    /// The same for a ramp.
    [[nodiscard]] std::size_t ramp_first(std::size_t ramp, std::size_t values) const {
        return ramp == 0 ? 0 : ramp > count(values) ? values : (first(ramp - 1, values) + first(ramp, values)) / 2;
    }
    template <typename Value>
    [[nodiscard]] std::span<Value> block(std::span<Value> values, std::size_t index) const {
        return values.first(first(index + 1, values.size())).subspan(first(index, values.size()));
    }
};

/// What one block gives. The value is NaN if it has no data.
struct Estimate {
    float value = 0;
    float error = 0; ///< one standard deviation

    /// How far the value is to be believed rather than `expected`: 0 within 3 errors of that, rising to 1 at 4.5.
    /// Nothing jumps, so rounding cannot make two devices disagree.
    [[nodiscard]] float belief(float expected) const {
        return std::clamp((std::abs(value - expected) / std::max(error, 1e-30F) - 3) / 1.5F, 0.0F, 1.0F);
    }
};

/// Of the values within four standard deviations of the mean.
struct ClippedMoments {
    float mean = 0;
    float scatter = 0; ///< 0 if the values are all the same, or nearly all missing
    float count = 0;
};

ClippedMoments clipped_moments(std::span<const float> block);

/// The logarithm of the scatter.
Estimate log_scatter(const ClippedMoments& moments, const BlockRule& rule);

/// A running median over the blocks, which keeps slopes and steps, and then the rule's smoothing. Blocks without data
/// are bridged, unless none has any. With `trusts_dips`, a block that is significantly below the median keeps its
/// value.
std::vector<Estimate> smooth_blocks(std::span<const Estimate> blocks, const BlockRule& rule, bool trusts_dips = false);

enum class Ramp : bool {
    straight,
    exponential, ///< for positive values, which may fall by decades from one block to the next
};

/// The line from `from`, half a value before the first, to `to`, half a value after the last.
void fill_straight(std::span<float> values, float from, float to);

/// Fills `line` with the ramps between the nodes.
void join_nodes(std::span<const float> nodes, const BlockRule& rule, std::span<float> line,
                Ramp shape = Ramp::straight);

/// The median of at most 17 values, by a fixed sequence of comparisons. Reorders them.
inline float short_median(std::span<float> values) {
    for (std::size_t next = 1; next < values.size(); ++next) {
        float carried = values[next];
        for (float& value : values.first(next))
            carried = std::max(std::exchange(value, std::min(value, carried)), carried);
        values[next] = carried;
    }
    return values[values.size() / 2] / 2 + values[(values.size() - 1) / 2] / 2;
}

struct SumUpTo {
    double total = 0;
    double count = 0;
};

/// Of the values that are `most` or less.
SumUpTo sum_up_to(std::span<const float> values, float most);

using EightFloats = float __attribute__((vector_size(32)));

/// Makes `Count` sums over the values, eight at a time, since the compiler may not reorder a sum of floats by itself.
/// `terms(values, results)` gives what each adds to each sum, which for a NaN must be 0.
template <std::size_t Count, typename Terms>
[[gnu::always_inline]] inline std::array<float, Count> sums_of(std::span<const float> values, Terms terms) {
    std::array<EightFloats, Count> sums{};
    const auto add = [&](const EightFloats& some) __attribute__((always_inline)) {
        std::array<EightFloats, Count> more{};
        terms(some, more);
        for (std::size_t i = 0; i < Count; ++i)
            sums[i] += more[i];
    };
    for (; values.size() >= 8; values = values.subspan(8)) {
        EightFloats some;
        std::memcpy(&some, values.data(), sizeof(some));
        add(some);
    }
    if (!values.empty()) {
        EightFloats rest = EightFloats{} + std::numeric_limits<float>::quiet_NaN();
        std::memcpy(&rest, values.data(), values.size_bytes());
        add(rest);
    }
    std::array<float, Count> totals{};
    for (std::size_t i = 0; i < Count; ++i)
        totals[i] = ((sums[i][0] + sums[i][4]) + (sums[i][2] + sums[i][6])) +
                    ((sums[i][1] + sums[i][5]) + (sums[i][3] + sums[i][7]));
    return totals;
}

} // namespace ozma
