#include "pipeline/stages/dm_plan/series_noise.hpp"

#include "fft/transform.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/stages/noise/blocks.hpp"

#include <algorithm>
#include <numeric>

namespace ozma::dispersed {
namespace {

// `levels` are those of equal blocks of the first `count` values, and of one more block beyond each end.
void subtract_extended_levels(std::span<float> values, std::size_t count, std::span<const float> levels) {
    const double blocks_per_value = to_double(levels.size() - 2) / to_double(count);
    for (std::size_t i = 0; i < values.size(); ++i) {
        const double at = to_double(std::min(i, count)) * blocks_per_value + 0.5;
        const auto left = static_cast<std::size_t>(at);
        values[i] -= levels[left] + static_cast<float>(at - to_double(left)) * (levels[left + 1] - levels[left]);
    }
}

// Continues the line through the outer two levels at each end, by one block.
std::vector<float> extended(std::vector<float> levels) {
    const std::size_t inner = std::min<std::size_t>(levels.size() - 1, 1);
    const float before = 2 * levels.front() - levels[inner];
    levels.push_back(2 * levels.back() - levels[levels.size() - 1 - inner]);
    levels.insert(levels.begin(), before);
    return levels;
}

// detrend(), but the baseline slopes at an end only as far as the values there do. Otherwise it would dive where a
// bright pulse's smear lifts the second block, and what it left would be a pulse.
void detrend_within_values(std::span<float> values, std::size_t count, std::size_t block) {
    std::vector<float> levels = extended(block_levels(values.first(count), block));
    const std::size_t quarter = std::max<std::size_t>(count / (levels.size() - 2) / 4, 1);
    const auto limit = [](float& beyond, float outer, std::span<const float> outermost) {
        // The middle of a block's outermost quarter is 3/8 of a block from the block's middle.
        const float shown = outer + (robust_mean(outermost) - outer) * 8 / 3;
        beyond = std::clamp(beyond, std::min(shown, outer), std::max(shown, outer));
    };
    limit(levels.front(), levels[1], values.first(quarter));
    limit(levels.back(), levels[levels.size() - 2], values.first(count).last(quarter));
    subtract_extended_levels(values, count, levels);
}

} // namespace

float robust_mean(std::span<const float> values) {
    std::array<float, 16> means{};
    if (values.size() < means.size())
        return std::reduce(values.begin(), values.end()) / static_cast<float>(values.size());
    for (std::size_t piece = 0; piece < means.size(); ++piece) {
        const float* const first = values.data() + values.size() * piece / means.size();
        const float* const end = values.data() + values.size() * (piece + 1) / means.size();
        means[piece] = std::reduce(first, end) / static_cast<float>(end - first);
    }
    return clipped_moments(means).mean;
}

std::vector<float> block_levels(std::span<const float> values, std::size_t block) {
    std::vector<float> levels(std::max<std::size_t>(values.size() / block, 1));
    const auto border = [&](std::size_t index) { return values.size() * index / levels.size(); };
    for (std::size_t i = 0; i < levels.size(); ++i)
        levels[i] = robust_mean(values.subspan(border(i), border(i + 1) - border(i)));
    return levels;
}

void subtract_levels(std::span<float> values, std::size_t count, std::vector<float> levels) {
    subtract_extended_levels(values, count, extended(std::move(levels)));
}

void detrend(std::span<float> values, std::size_t count, std::size_t block) {
    subtract_levels(values, count, block_levels(values.first(count), block));
}

std::vector<double> running_sums(std::span<const float> values) {
    std::vector<double> sums(values.size() + 1);
    double sum = 0;
    for (std::size_t i = 0; i < values.size(); ++i)
        sums[i + 1] = sum += values[i];
    return sums;
}

ExcessVariance excess_variance_of(std::span<const double> running, std::size_t width, double variance) {
    constexpr double clamped_mean = 0.9205; // the mean of min(x^2, 4), for a standard normal x
    constexpr int max_rounds = 12;
    const std::size_t step = (width + 1) / 2;
    std::vector<float> squares(fft::divide_up(running.size() - std::min(width, running.size()), step));
    for (std::size_t i = 0; i < squares.size(); ++i)
        squares[i] = static_cast<float>(std::pow(running[i * step + width] - running[i * step], 2));
    const double all = std::max(to_double(squares.size()), 1.0);
    double excess = 1;
    for (int round = 0; round < max_rounds; ++round) {
        const double most = 4 * excess * variance;
        const SumUpTo low = sum_up_to(squares, static_cast<float>(most));
        const double next =
            (low.total + (to_double(squares.size()) - low.count) * most) / all / clamped_mean / variance;
        const bool settled = next < 1.02 * excess;
        excess = next;
        if (settled)
            break;
    }
    // Clamped signals still raise the estimate, so sums beyond 3 sigma are now left out.
    for (int round = 0; round < 3 && excess > 1; ++round) {
        constexpr double kept_mean = 0.9733; // the mean of x^2 where that is below 9, for a standard normal x
        const SumUpTo low = sum_up_to(squares, static_cast<float>(9 * excess * variance));
        excess = low.count > 0 ? low.total / low.count / kept_mean / variance : excess;
    }
    const double error = std::sqrt(2 * to_double(width) / to_double(running.size()));
    return excess > 1 + 2 * error ? ExcessVariance{excess, excess * (1 + error)} : ExcessVariance{};
}

void subtract_baseline(std::span<float> values, std::size_t count, std::size_t block, std::size_t width,
                       double variance) {
    const auto excess_in = [&](std::span<const float> some) {
        return excess_variance_of(running_sums(some.first(count)), width, to_double(width) * variance).likely;
    };
    const std::vector<float> given(values.begin(), values.end());
    detrend_within_values(values, count, block);
    double least = excess_in(values);
    for (const std::size_t widths : {12U, 5U}) {
        const double kept = std::pow(1 - 1 / to_double(widths), 2); // of a faint pulse's squared S/N
        if (least * kept <= 1)
            return;
        std::vector<float> closer = given;
        detrend_within_values(closer, count, std::max<std::size_t>(widths * width, 16));
        if (const double excess = excess_in(closer) / kept; excess < least) {
            least = excess;
            std::ranges::copy(closer, values.begin());
        }
    }
}

} // namespace ozma::dispersed
