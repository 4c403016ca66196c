#include "pipeline/core/statistics.hpp"

#include "pipeline/core/compiler.hpp"

#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>

namespace ozma {
namespace {

namespace math = boost::math;

// Long doubles would be several times slower, for digits that nothing here needs.
constexpr math::policies::policy<math::policies::promote_double<false>> in_doubles;

constexpr double log_smallest = -650; // a double underflows a little below exp(-708)

// Boost's series for the incomplete gamma function do not end from shapes of about 1e11. Far below that, the cube root
// of a gamma variable is as good as Gaussian (Wilson and Hilferty).
constexpr double huge_shape = 1e8;

double sigmas_at(double shape, double sum) {
    return 3 * std::sqrt(shape) * (std::cbrt(sum / shape) - 1 + 1 / (9 * shape));
}

double sum_at(double shape, double sigmas) {
    return shape * std::pow(1 - 1 / (9 * shape) + sigmas / (3 * std::sqrt(shape)), 3);
}

double chance_above(double shape, double sum) {
    return shape > huge_shape ? std::erfc(sigmas_at(shape, sum) / std::numbers::sqrt2) / 2
                              : math::gamma_q(shape, sum, in_doubles);
}

// A float's bits as an integer that orders as the float does. Applied again, it gives the bits back.
std::int32_t ordered(std::int32_t bits) {
    return bits ^ (bits >> 31 & std::numeric_limits<std::int32_t>::max());
}

// Halves a range of the values' bits until its middle has half of the values below it. That is more work than
// selecting, but all of it is vectorised.
OZMA_VECTORIZED float median_by_counting(std::span<const float> values) {
    using Limits = std::numeric_limits<std::int32_t>;
    const auto key_of = [](float value) { return ordered(std::bit_cast<std::int32_t>(value)); };
    const auto value_of = [](std::int32_t key) { return std::bit_cast<float>(ordered(key)); };
    const auto rank = static_cast<std::uint32_t>(values.size() / 2);
    std::int32_t low = Limits::max();
    std::int32_t high = Limits::min();
    for (const float value : values) {
        low = std::min(low, key_of(value));
        high = std::max(high, key_of(value));
    }
    // At most `rank` values lie below `low`, and more than that up to `high`.
    std::uint32_t below_low = 0;
    while (low < high && below_low < rank) {
        const std::int32_t middle = std::midpoint(high, low);
        std::uint32_t below = 0;
        for (const float value : values)
            below += key_of(value) < middle ? 1U : 0U;
        high = below > rank ? middle - 1 : high;
        low = below > rank ? low : middle;
        below_low = below > rank ? below_low : below;
    }
    // Distances from `low` wrap round, so the longest is that of the next value below it.
    std::uint32_t least = std::numeric_limits<std::uint32_t>::max();
    std::uint32_t most = 0;
    const auto start = static_cast<std::uint32_t>(low);
    for (const float value : values) {
        least = std::min(least, static_cast<std::uint32_t>(key_of(value)) - start);
        most = std::max(most, static_cast<std::uint32_t>(key_of(value)) - start);
    }
    const float upper = value_of(static_cast<std::int32_t>(start + least));
    return values.size() % 2 == 1 || below_low < rank
               ? upper
               : upper / 2 + value_of(static_cast<std::int32_t>(start + most)) / 2;
}

// For more values than the cache holds. A sample gives bounds around the median, and only the values between those are
// gone through again. Empty if the bounds have missed it.
std::optional<float> median_by_sample(std::span<const float> values) {
    constexpr std::size_t sampled = 4096;
    constexpr std::size_t margin = 160; // five standard deviations of the median's rank in the sample
    const std::size_t step = values.size() / sampled;
    std::vector<float> some;
    for (std::size_t i = 0; i < sampled; ++i)
        some.push_back(values[i * step + i * i % step]);
    if (std::ranges::any_of(some, [](float value) { return std::isnan(value); }))
        return std::nullopt;
    const float low = value_at_rank(some, sampled / 2 - margin);
    const float high = value_at_rank(some, sampled / 2 + margin);
    some.resize(values.size() / 8);
    std::size_t below = 0;
    std::size_t between = 0;
    for (std::size_t i = 0; i < values.size() && between < some.size(); ++i) {
        some[between] = values[i];
        below += static_cast<std::size_t>(values[i] < low);
        between += static_cast<std::size_t>(values[i] >= low) & static_cast<std::size_t>(values[i] <= high);
    }
    const std::size_t rank = values.size() / 2;
    if (between == some.size() || below >= rank || below + between <= rank)
        return std::nullopt;
    some.resize(between);
    const float upper = value_at_rank(some, rank - below);
    return values.size() % 2 == 1 ? upper : upper / 2 + std::ranges::max(std::span(some).first(rank - below)) / 2;
}

// The least value in a range that is not too low, to within 2^-steps of the range.
template <typename IsTooLow>
double bisect(double low, double high, int steps, IsTooLow is_too_low) {
    for (int step = 0; step < steps; ++step) {
        const double middle = (low + high) / 2;
        (is_too_low(middle) ? low : high) = middle;
    }
    return high;
}

} // namespace

double log_trial_chance(double false_alarms, double trials, double most_chance) {
    return std::log(std::min(false_alarms / trials, most_chance));
}

double log_chance(double ratio, Noise noise) {
    if (ratio <= 0)
        return 0;
    // The chance is the incomplete beta function I_y(b, a).
    const double a = noise.gamma_shape;
    const double b = noise.level_shape;
    const double odds = ratio * a / b;
    const double y = 1 / (1 + odds);
    const double log_direct = std::log(math::ibeta(b, a, y, in_doubles));
    if (log_direct > log_smallest)
        return log_direct;
    // Far in the tail, its series is all but geometric.
    const double log_beta = math::lgamma(a, in_doubles) + math::lgamma(b, in_doubles) - math::lgamma(a + b, in_doubles);
    return -b * std::log1p(odds) - a * std::log1p(1 / odds) - log_beta - std::log(b) -
           std::log1p(-y * (a + b) / (b + 1));
}

double threshold(double log_chance_wanted, Noise noise) {
    return std::exp(bisect(
        -5, 60, 40, [&](double log_ratio) { return log_chance(std::exp(log_ratio), noise) > log_chance_wanted; }));
}

double log_sum_chance(double terms, double sum) {
    const double log_direct = std::log(chance_above(terms, sum));
    if (log_direct > log_smallest)
        return log_direct;
    return (terms - 1) * std::log(sum) - sum - math::lgamma(terms, in_doubles) - std::log1p(-(terms - 1) / sum);
}

double sum_threshold(double terms, double log_chance) {
    return terms > huge_shape ? sum_at(terms, sigma_of(log_chance))
                              : math::gamma_q_inv(terms, std::exp(log_chance), in_doubles);
}

double sigma_of(double log_chance) {
    if (log_chance > log_smallest)
        return std::numbers::sqrt2 * math::erfc_inv(2 * std::min(std::exp(log_chance), 1 - 1e-15), in_doubles);
    // From chance = exp(-sigma^2 / 2) / (sigma sqrt(2 pi)).
    return std::sqrt(-2 * log_chance - std::log(-4 * std::numbers::pi * log_chance));
}

double gamma_sigma(double gamma_shape, double ratio) {
    const double excess = ratio - 1;
    const double root = std::sqrt(2 * gamma_shape * (excess - std::log1p(excess)));
    return root + std::log(std::sqrt(gamma_shape) * excess / root) / root;
}

double gamma_threshold(double gamma_shape, double sigma) {
    return bisect(1, 1 + 2 * sigma / std::sqrt(gamma_shape) + sigma * sigma / gamma_shape, 30,
                  [&](double ratio) { return gamma_sigma(gamma_shape, ratio) < sigma; });
}

double excess_threshold(double gamma_shape, double sigma) {
    return gamma_shape * (gamma_threshold(gamma_shape, sigma) - 1);
}

double gamma_quantile(double gamma_shape, double below) {
    return (gamma_shape > huge_shape ? sum_at(gamma_shape, -sigma_of(std::log(below)))
                                     : math::gamma_p_inv(gamma_shape, below, in_doubles)) /
           gamma_shape;
}

double clamped_gamma_mean(double gamma_shape, double low, double high) {
    const auto below = [&](double a, double x) { return 1 - chance_above(a, gamma_shape * x); };
    return low * below(gamma_shape, low) + (below(gamma_shape + 1, high) - below(gamma_shape + 1, low)) +
           high * (1 - below(gamma_shape, high));
}

MedianLevel::MedianLevel(double gamma_shape) : median_(gamma_quantile(gamma_shape, 0.5)) {
    // The median m of n values has variance 1 / (4 n f(m)^2), where f is their density.
    const double density = gamma_shape * math::gamma_p_derivative(gamma_shape, gamma_shape * median_, in_doubles);
    shape_per_value_ = 4 * density * density * median_ * median_;
}

double MedianLevel::level(std::span<float> values) const {
    return level_at(median(values));
}

float median(std::span<float> values) {
    constexpr std::size_t few = 16;
    constexpr std::size_t many = std::size_t{1} << 17;
    if (const std::optional<float> middle = values.size() > many ? median_by_sample(values) : std::nullopt)
        return *middle;
    if (values.size() > few)
        return median_by_counting(values);
    const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
    std::nth_element(values.begin(), middle, values.end());
    return values.size() % 2 == 1 ? *middle : *middle / 2 + *std::max_element(values.begin(), middle) / 2;
}

float subtract_median(std::span<float> values) {
    const float middle = median(values);
    for (float& value : values)
        value = std::abs(value - middle);
    return middle;
}

} // namespace ozma
