#include "pipeline/stages/condition/sinusoid.hpp"

#include "pipeline/core/number.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numbers>

namespace ozma::dispersed {
namespace {

std::complex<double> amplitude_at(const Spline<2>& amplitude, double place) {
    const auto [real, imaginary] = amplitude.at(place);
    return {real, imaginary};
}

// From end to end, at the mean rate of the amplitude's strong parts.
double turns_of(const Spline<2>& amplitude) {
    const std::size_t steps = 8 * amplitude.pieces();
    std::complex<double> sum;
    for (std::size_t i = 0; i < steps; ++i)
        sum += amplitude_at(amplitude, to_double(i + 1) / to_double(steps)) *
               std::conj(amplitude_at(amplitude, to_double(i) / to_double(steps)));
    return std::arg(sum) * to_double(steps) / (2 * std::numbers::pi);
}

// `power` is the mean square of the values.
Spline<2> simplest_spline(std::span<const SplineBlock<2>> blocks, double cycles, double variance, double power) {
    constexpr double straight = 1e8;   // a stiffness that allows no bend, which leaves 4 parameters
    constexpr double piece_cycles = 3; // at least: the band is then a third of the frequency wide
    constexpr int most_failures = 3;   // in a row; going on would take in a neighbouring line
    // A prior that bridges gaps: a second difference is about a third of the amplitude.
    const double stiffness = 10 * variance / std::max(power, variance);
    const double limit = std::min(cycles / piece_cycles, to_double(blocks.size()) / 8);

    Spline<2> best(blocks, 1, straight);
    double best_score = best.explained() / variance - 4 * Spline<2>::cost_of_parameter;
    int failures = 0;
    for (std::size_t pieces = 1; to_double(pieces) <= limit && failures < most_failures; pieces += (pieces + 1) / 2) {
        Spline<2> spline(blocks, pieces, stiffness);
        const double score = spline.score(variance);
        failures = score > best_score ? 0 : failures + 1;
        if (failures == 0) {
            best = std::move(spline);
            best_score = score;
        }
    }
    return best;
}

// The sums of the values within `reach` of each.
std::vector<float> sums_within(std::span<const float> values, std::size_t reach) {
    std::vector<float> sums(values.size());
    double sum = 0;
    for (std::size_t i = 0; i < values.size() + reach; ++i) {
        sum += (i < values.size() ? values[i] : 0.0) - (i > 2 * reach ? values[i - 2 * reach - 1] : 0.0);
        if (i >= reach)
            sums[i - reach] = static_cast<float>(sum);
    }
    return sums;
}

} // namespace

std::vector<SplineBlock<2>> demodulate(std::span<const float> weighted, std::span<const float> weights,
                                       std::span<const std::complex<float>> carrier) {
    constexpr std::size_t most_blocks = 1024;
    const std::size_t count = weighted.size();
    std::vector<SplineBlock<2>> blocks(std::clamp<std::size_t>(count / 4, 1, most_blocks));
    for (std::size_t b = 0; b < blocks.size(); ++b) {
        const std::size_t first = count * b / blocks.size();
        const std::size_t end = count * (b + 1) / blocks.size();
        SplineBlock<2>& block = blocks[b];
        block.place = to_double(first + end) / 2 / to_double(count);
        for (std::size_t i = first; i < end; ++i) {
            const std::array<double, 2> basis{carrier[i].real(), -carrier[i].imag()};
            for (std::size_t row = 0; row < 2; ++row) {
                block.products[row] += basis[row] * weighted[i];
                for (std::size_t column = 0; column < 2; ++column)
                    block.gram[row][column] += basis[row] * basis[column] * weights[i];
            }
        }
    }
    return blocks;
}

std::vector<float> running_mean(std::span<const float> values, std::span<const float> weights, double frequency) {
    constexpr double fewest_samples = 32;
    // A mean over whole cycles holds none of the sinusoid.
    const auto reach = static_cast<std::size_t>(std::ceil(fewest_samples * frequency) / frequency / 2);
    std::vector<float> means(values.size());
    std::ranges::transform(values, weights, means.begin(), std::multiplies{});
    std::ranges::transform(sums_within(sums_within(means, reach), reach),
                           sums_within(sums_within(weights, reach), reach), means.begin(),
                           [](float sum, float count) { return sum / std::max(count, 1.0F); });
    return means;
}

std::vector<float> high_passed(std::span<const float> values, std::span<const float> weights, double frequency) {
    std::vector<float> passed = running_mean(values, weights, frequency);
    for (std::size_t i = 0; i < passed.size(); ++i)
        passed[i] = weights[i] * (values[i] - passed[i]);
    return passed;
}

Sinusoid steady_sinusoid(double frequency, std::size_t count) {
    Sinusoid sinusoid{frequency, std::vector<std::complex<float>>(count)};
    const std::complex<double> step = std::polar(1.0, 2 * std::numbers::pi * frequency);
    std::complex<double> carrier = 1;
    for (std::size_t i = 0; i < count; ++i, carrier *= step)
        sinusoid.wave[i] = carrier;
    return sinusoid;
}

void refit(Sinusoid& sinusoid, std::span<float> residual, std::span<const float> weights, double variance) {
    const std::size_t count = residual.size();
    std::vector<std::complex<float>>& wave = sinusoid.wave;
    wave.resize(count);
    std::vector<float> weighted = high_passed(residual, weights, sinusoid.frequency);
    double squares = 0;
    for (std::size_t i = 0; i < count; ++i) {
        residual[i] += wave[i].real();
        weighted[i] += weights[i] * wave[i].real();
        squares += weighted[i] * weighted[i];
    }
    sinusoid = steady_sinusoid(sinusoid.frequency, count);
    const Spline<2> amplitude =
        simplest_spline(demodulate(weighted, weights, wave), sinusoid.frequency * to_double(count), variance,
                        squares / to_double(count));
    const double share = 1 / to_double(count);
    for (std::size_t i = 0; i < count; ++i) {
        wave[i] *= std::complex<float>(amplitude_at(amplitude, (to_double(i) + 0.5) * share));
        residual[i] -= wave[i].real();
    }
    sinusoid.frequency = std::clamp(sinusoid.frequency + turns_of(amplitude) * share, share, 0.5);
}

} // namespace ozma::dispersed
