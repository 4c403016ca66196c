#include "pipeline/stages/condition/sinusoid.hpp"

#include "pipeline/core/number.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numbers>

namespace ozma::dispersed {
namespace {

// The sums of the normal equations over a block of samples, in which the amplitude is taken as constant.
struct Demodulated {
    double place = 0;                            // of its middle, from 0 to 1
    std::array<std::array<double, 2>, 2> gram{}; // of the cosine and the negative sine
    std::array<double, 2> products{};            // of those with the values
};

constexpr std::size_t most_pieces = 128;
constexpr std::size_t most_blocks = 8 * most_pieces;

std::vector<Demodulated> demodulate(std::span<const float> weighted, std::span<const float> weights,
                                    std::span<const std::complex<float>> carrier) {
    const std::size_t count = weighted.size();
    std::vector<Demodulated> blocks(std::clamp<std::size_t>(count / 4, 1, most_blocks));
    for (std::size_t b = 0; b < blocks.size(); ++b) {
        const std::size_t first = count * b / blocks.size();
        const std::size_t end = count * (b + 1) / blocks.size();
        Demodulated& block = blocks[b];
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

// The four B-splines that are not 0 at a place.
struct SplineBasis {
    SplineBasis(double place, std::size_t pieces)
        : first(std::min(static_cast<std::size_t>(place * to_double(pieces)), pieces - 1)) {
        const double t = place * to_double(pieces) - to_double(first);
        const double s = 1 - t;
        values = {s * s * s / 6, 2.0 / 3 - t * t * (1 - t / 2), 2.0 / 3 - s * s * (1 - s / 2), t * t * t / 6};
    }

    std::size_t first;
    std::array<double, 4> values{};
};

constexpr std::size_t spline_band = 8; // four coefficients overlap, and each has two parts

// Solves a positive definite system by Gaussian elimination. rows[i][k] is the matrix's element (i, i + k).
std::vector<double> solve_banded(std::vector<std::array<double, spline_band>> rows, std::vector<double> values) {
    const std::size_t size = rows.size();
    for (std::size_t i = 0; i < size; ++i)
        for (std::size_t k = 1; k < spline_band && i + k < size; ++k) {
            const double factor = rows[i][k] / rows[i][0];
            for (std::size_t j = k; j < spline_band; ++j)
                rows[i + k][j - k] -= factor * rows[i][j];
            values[i + k] -= factor * values[i];
        }
    for (std::size_t i = size; i-- > 0;) {
        for (std::size_t k = 1; k < spline_band && i + k < size; ++k)
            values[i] -= rows[i][k] * values[i + k];
        values[i] /= rows[i][0];
    }
    return values;
}

class AmplitudeSpline {
public:
    // `stiffness` weights the coefficients' squared second differences, as so many samples would.
    AmplitudeSpline(std::span<const Demodulated> blocks, std::size_t pieces, double stiffness) : pieces_(pieces) {
        constexpr double ridge = 1e-3; // for what no sample determines, such as the sine at half the sample rate
        constexpr std::array<double, 3> bend{1, -2, 1};
        std::vector<std::array<double, spline_band>> rows(2 * (pieces + 3), {ridge});
        std::vector<double> products(rows.size());
        for (const Demodulated& block : blocks) {
            const SplineBasis basis(block.place, pieces);
            for (std::size_t i = 0; i < spline_band; ++i) {
                products[2 * basis.first + i] += basis.values[i / 2] * block.products[i % 2];
                for (std::size_t j = i; j < spline_band; ++j)
                    rows[2 * basis.first + i][j - i] +=
                        basis.values[i / 2] * basis.values[j / 2] * block.gram[i % 2][j % 2];
            }
        }
        for (std::size_t first = 0; first + 4 < rows.size(); ++first)
            for (std::size_t i = 0; i < bend.size(); ++i)
                for (std::size_t j = i; j < bend.size(); ++j)
                    rows[first + 2 * i][2 * (j - i)] += stiffness * bend[i] * bend[j];
        coefficients_ = solve_banded(std::move(rows), products);
        for (std::size_t i = 0; i < products.size(); ++i)
            explained_ += products[i] * coefficients_[i];
    }

    // By how much it lowers the sum of squares.
    [[nodiscard]] double explained() const { return explained_; }

    [[nodiscard]] std::complex<double> at(double place) const {
        const SplineBasis basis(place, pieces_);
        std::complex<double> sum;
        for (std::size_t i = 0; i < basis.values.size(); ++i)
            sum += basis.values[i] *
                   std::complex(coefficients_[2 * (basis.first + i)], coefficients_[2 * (basis.first + i) + 1]);
        return sum;
    }

    // From end to end, at the mean rate of its strong parts.
    [[nodiscard]] double turns() const {
        const std::size_t steps = 8 * pieces_;
        std::complex<double> sum;
        for (std::size_t i = 0; i < steps; ++i)
            sum += at(to_double(i + 1) / to_double(steps)) * std::conj(at(to_double(i) / to_double(steps)));
        return std::arg(sum) * to_double(steps) / (2 * std::numbers::pi);
    }

private:
    std::size_t pieces_;
    std::vector<double> coefficients_; // [spline][real, imaginary]
    double explained_ = 0;
};

// `power` is the mean square of the values.
AmplitudeSpline simplest_spline(std::span<const Demodulated> blocks, double cycles, double variance, double power) {
    constexpr double straight = 1e8;        // a stiffness that allows no bend, which leaves 4 parameters
    constexpr double piece_cycles = 3;      // at least: the band is then a third of the frequency wide
    constexpr double cost_of_parameter = 3; // in variances, of which chance explains one
    constexpr int most_failures = 3;        // in a row; going on would take in a neighbouring line
    // A prior that bridges gaps: a second difference is about a third of the amplitude.
    const double stiffness = 10 * variance / std::max(power, variance);
    const double limit = std::min(cycles / piece_cycles, to_double(blocks.size()) / 8);

    AmplitudeSpline best(blocks, 1, straight);
    double best_score = best.explained() / variance - 4 * cost_of_parameter;
    int failures = 0;
    for (std::size_t pieces = 1; to_double(pieces) <= limit && failures < most_failures; pieces += (pieces + 1) / 2) {
        AmplitudeSpline spline(blocks, pieces, stiffness);
        const double score = spline.explained() / variance - 2 * to_double(pieces + 3) * cost_of_parameter;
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

std::vector<float> high_passed(std::span<const float> values, std::span<const float> weights, double frequency) {
    constexpr double fewest_samples = 32;
    // A mean over whole cycles holds none of the sinusoid.
    const auto reach = static_cast<std::size_t>(std::ceil(fewest_samples * frequency) / frequency / 2);
    std::vector<float> passed(values.size());
    std::ranges::transform(values, weights, passed.begin(), std::multiplies{});
    const std::vector<float> sums = sums_within(sums_within(passed, reach), reach);
    const std::vector<float> counts = sums_within(sums_within(weights, reach), reach);
    for (std::size_t i = 0; i < passed.size(); ++i)
        passed[i] -= weights[i] * sums[i] / std::max(counts[i], 1.0F);
    return passed;
}

void refit(Sinusoid& sinusoid, std::span<float> residual, std::span<const float> weights, double variance) {
    const std::size_t count = residual.size();
    std::vector<std::complex<float>>& wave = sinusoid.wave;
    wave.resize(count);
    std::vector<float> weighted = high_passed(residual, weights, sinusoid.frequency);
    const std::complex<double> step = std::polar(1.0, 2 * std::numbers::pi * sinusoid.frequency);
    std::complex<double> carrier = 1;
    double squares = 0;
    for (std::size_t i = 0; i < count; ++i, carrier *= step) {
        residual[i] += wave[i].real();
        weighted[i] += weights[i] * wave[i].real();
        squares += weighted[i] * weighted[i];
        wave[i] = carrier;
    }
    const AmplitudeSpline amplitude =
        simplest_spline(demodulate(weighted, weights, wave), sinusoid.frequency * to_double(count), variance,
                        squares / to_double(count));
    const double share = 1 / to_double(count);
    for (std::size_t i = 0; i < count; ++i) {
        wave[i] *= std::complex<float>(amplitude.at((to_double(i) + 0.5) * share));
        residual[i] -= wave[i].real();
    }
    sinusoid.frequency = std::clamp(sinusoid.frequency + amplitude.turns() * share, share, 0.5);
}

} // namespace ozma::dispersed
