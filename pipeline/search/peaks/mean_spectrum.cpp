#include "pipeline/search/peaks/mean_spectrum.hpp"

#include "fft/transform.hpp"
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/search/peaks/band_parts.hpp"
#include "pipeline/search/peaks/profile.hpp"
#include "pipeline/search/peaks/roughness.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <numbers>
#include <numeric>

namespace ozma::peaks {
namespace {

constexpr std::size_t region_bins = 512;
constexpr std::size_t edge_bins = region_bins / 4;
constexpr std::size_t scatter_lag = 5; // beyond the reach of any window
constexpr double least_shape = 0.5;

// The cube root of a mean of s powers is nearly Gaussian, with variance 1 / (9 s) (Wilson-Hilferty). So `differences`
// between such roots measure s. Returns it as a fraction of `gamma_shape`, or 1 if the shortfall is within so many
// `errors`. It counts fully from one error more.
double shape_fraction(std::span<float> differences, double gamma_shape, double bins_per_value, double errors = 4) {
    constexpr double median_difference = median_distance_sigmas * 1.4142; // of two unit Gaussians
    constexpr double median_precision = 1.3;                              // from n of them: this / sqrt(n)
    const double precision = median_precision * std::sqrt(bins_per_value / to_double(differences.size()));
    const double expected = median_difference / std::sqrt(9 * gamma_shape);
    if (are_mostly_within(differences, expected * (1 + errors * precision)))
        return 1;
    const double excess = median_without_steps(differences) / expected;
    const double belief = std::clamp((excess - 1) / precision - errors, 0.0, 1.0);
    return std::pow(1 + belief * (excess * (1 + precision) - 1), -2);
}

// Of the powers over their levels. A third of a float's bits is nearly its cube root, and Newton's steps do the rest.
OZMA_VECTORIZED void fill_cube_roots(std::span<const float> powers, const float* __restrict levels,
                                     float* __restrict roots) {
    constexpr std::uint32_t bias = 709921077;
    for (std::size_t k = 0; k < powers.size(); ++k) {
        const float ratio = std::abs(powers[k] / levels[k]);
        auto root = std::bit_cast<float>(std::bit_cast<std::uint32_t>(ratio) / 3 + bias);
        for (int step = 0; step < 3; ++step)
            root = (2 * root + ratio / (root * root)) * (1.0F / 3);
        roots[k] = root;
    }
}

// Steps raise the differences only around them, and ripple raises them everywhere.
bool has_calm_quarter(std::span<const float> differences) {
    const std::size_t size = differences.size() / 4;
    std::array<double, 4> means{};
    for (std::size_t i = 0; i < means.size(); ++i) {
        const std::span<const float> quarter = differences.subspan(i * size, size);
        means.at(i) = std::reduce(quarter.begin(), quarter.end(), 0.0);
    }
    return 2 * std::ranges::min(means) < std::ranges::max(means);
}

// `noise` allows for the measured scatter already, which left the fraction `by_scatter` of its shapes.
double line_limit(double log_chance, Noise noise, double by_scatter) {
    constexpr double unseen = 1.6; // nearby bins share part of a rough band's gain, so their differences lack it
    const double limit = threshold(log_chance, noise);
    return by_scatter == 1
               ? limit
               : std::max(limit,
                          rough_threshold(log_chance, {noise.gamma_shape / by_scatter, noise.level_shape / by_scatter},
                                          unseen * (1 - by_scatter) / noise.gamma_shape));
}

} // namespace

MeanSpectrum::MeanSpectrum(const PeakRules& rules, std::span<const float> means, std::uint64_t spectra,
                           std::span<const double> worth)
    : rules_(rules), power_(means) {
    for (std::size_t first = 0; first < means.size(); first += rules.bins) {
        const std::span<const float> mean = means.subspan(first, rules.bins);
        const Baseline& baseline =
            baselines_.emplace_back(mean, to_double(spectra) * rules.gamma_shape, rules.bins_per_value);
        if (baseline.silent())
            continue;
        live_polarizations_ += 1;
        noise_ = {noise_.gamma_shape + to_double(spectra) * rules.gamma_shape,
                  noise_.level_shape + baseline.level_shape()};
    }
    level_ = baselines_.front().level();
    if (silent())
        return;
    if (baselines_.size() > 1)
        average(means);
    set_limits(worth);
}

void MeanSpectrum::average(std::span<const float> means) {
    const std::size_t bins = rules_.bins;
    averaged_.resize(2 * bins);
    const std::span<float> power = std::span(averaged_).first(bins);
    const std::span<float> level = std::span(averaged_).last(bins);
    for (std::size_t p = 0; p < baselines_.size(); ++p) {
        if (baselines_[p].silent())
            continue;
        const std::span<const float> own = baselines_[p].level();
        for (std::size_t k = 0; k < bins; ++k) {
            power[k] += means[p * bins + k] / own[k];
            level[k] += own[k];
        }
    }
    for (std::size_t k = 0; k < bins; ++k)
        power[k] *= level[k] / static_cast<float>(live_polarizations_);
    power_ = power;
    level_ = level;
}

// Channels with gains of their own, or a loud band too narrow to lose weight, scatter more than their spectra say.
// Returns for each region the measured gamma shape over the expected one.
std::vector<double> MeanSpectrum::measure_scatter(std::span<const double> worth) const {
    std::vector<double> fractions(fft::divide_up(rules_.bins, region_bins), 1);
    if (rules_.bins <= 4 * scatter_lag)
        return fractions;
    const BandParts parts(rules_.bins);
    std::vector<float> roots(rules_.bins);
    fill_cube_roots(power_, level_.data(), roots.data());
    std::vector<float> differences(rules_.bins);
    const auto scale_at = [&](std::size_t bin) {
        return static_cast<float>(worth.empty() ? 1 : std::sqrt(worth[parts.part_of(bin)]));
    };
    for (std::size_t part = 0; part < parts.count(); ++part) {
        const float scale = scale_at(parts.bins_of(part).first);
        const auto [first, end] = parts.bins_of(part);
        for (std::size_t k = first; k < std::min(end, scatter_lag); ++k)
            differences[k] = scale * std::abs(roots[k] - roots[k + scatter_lag]);
        for (std::size_t k = std::max(first, scatter_lag); k < end; ++k)
            differences[k] = scale * std::abs(roots[k] - roots[k - scatter_lag]);
    }
    // The regions that pass are measured again together, which shows a smaller excess.
    std::vector<float>& passed = roots;
    passed.clear();
    const std::size_t width = std::min(region_bins, rules_.bins);
    std::vector<float> some;
    for (std::size_t region = 0; region < fractions.size(); ++region) {
        const std::size_t first = std::min(region * width, rules_.bins - width);
        const std::span<const float> own = std::span(differences).subspan(first, width);
        some.assign(own.begin(), own.end());
        fractions[region] = shape_fraction(some, noise_.gamma_shape, rules_.bins_per_value);
        if (fractions[region] == 1) {
            const std::span<const float> fresh = own.first(std::min(width, rules_.bins - region * width));
            passed.insert(passed.end(), fresh.begin(), fresh.end());
            continue;
        }
        if (!has_calm_quarter(own))
            continue;
        // The baseline itself makes slopes beside each step. Second differences need none, but would miss slow ripple.
        std::vector<float> bends;
        for (std::size_t k = std::max(first, scatter_lag); k < std::min(first + width, rules_.bins - scatter_lag);
             ++k) {
            const auto root = [&](std::size_t bin) { return std::cbrt(power_[bin] / level_[k]); };
            bends.push_back(scale_at(k) * std::abs(root(k - scatter_lag) - 2 * root(k) + root(k + scatter_lag)) /
                            std::numbers::sqrt3_v<float>);
        }
        fractions[region] =
            std::max(fractions[region], shape_fraction(bends, noise_.gamma_shape, rules_.bins_per_value));
    }
    const double overall = passed.empty() ? 1 : shape_fraction(passed, noise_.gamma_shape, rules_.bins_per_value, 3);
    for (double& fraction : fractions)
        fraction = std::min(fraction, overall);
    return fractions;
}

void MeanSpectrum::set_limits(std::span<const double> worth) {
    const BandParts parts(rules_.bins);
    const std::vector<double> measured = measure_scatter(worth);
    segment_bins_ = std::min(edge_bins / 2, std::bit_floor(rules_.bins / parts.count()));
    std::map<std::pair<double, double>, double> known;
    for (std::size_t first = 0; first < rules_.bins; first += segment_bins_) {
        const std::size_t last = std::min(first + segment_bins_, rules_.bins) - 1;
        // A noisy band's edge may fill too little of a region to show there, so it counts some way into the next.
        const double by_scatter =
            std::min({measured[(first - std::min(first, edge_bins)) / region_bins], measured[first / region_bins],
                      measured[std::min(last + edge_bins, rules_.bins - 1) / region_bins]});
        shape_fractions_.push_back(
            by_scatter * (worth.empty() ? 1 : std::min(worth[parts.part_of(first)], worth[parts.part_of(last)])));
        const Noise noise = noise_at(first);
        const auto [limit, is_new] = known.try_emplace({noise.gamma_shape, by_scatter});
        if (is_new)
            limit->second = line_limit(rules_.line_log_chance, noise, by_scatter);
        limits_.push_back(limit->second);
    }
}

std::vector<float> MeanSpectrum::thresholds(std::size_t step_bins, const MeanSpectrum& shown) const {
    std::vector<float> values;
    for (std::size_t bin = step_bins / 2; values.size() < rules_.bins / step_bins; bin += step_bins)
        values.push_back(static_cast<float>(limits_[bin / segment_bins_] * shown.level_[bin]));
    return values;
}

Noise MeanSpectrum::noise_at(std::size_t bin) const {
    const double fraction = std::max(shape_fractions_[bin / segment_bins_], least_shape / noise_.gamma_shape);
    return {noise_.gamma_shape * fraction, noise_.level_shape * fraction};
}

double MeanSpectrum::most_gamma_shape() const {
    return std::max(noise_.gamma_shape, least_shape);
}

float MeanSpectrum::floor() const {
    float sum = 0;
    for (const Baseline& baseline : baselines_)
        sum += baseline.floor();
    return sum;
}

std::vector<std::size_t> MeanSpectrum::peaks_over_limit() const {
    const SpectrumView spectrum = view();
    std::vector<std::size_t> peaks;
    for (std::size_t first = 0; first < rules_.bins; first += segment_bins_) {
        const double limit = limits_[first / segment_bins_];
        const IndexRange bins{first, std::min(first + segment_bins_, rules_.bins)};
        if (spectrum.count_over(bins, static_cast<float>(limit * 0.9999)) == 0)
            continue;
        for (std::size_t k = bins.first; k < bins.end; ++k)
            if (power_[k] > limit * level_[k] && spectrum.is_local_maximum(k))
                peaks.push_back(k);
    }
    return peaks;
}

double MeanSpectrum::noise_under(std::size_t bin) const {
    double level = 0;
    for (const Baseline& baseline : baselines_)
        if (!baseline.silent())
            level += baseline.noise_under(bin, power_[bin] / level_[bin] * baseline.level()[bin]);
    return level;
}

SpectrumView MeanSpectrum::view() const {
    return {power_, level_, baselines_.front().block_bins(), rules_.complex, rules_.bins_per_value};
}

double MeanSpectrum::log_chance_at(std::size_t bin) const {
    return silent() ? 0 : log_chance(power_[bin] / noise_under(bin), noise_at(bin));
}

} // namespace ozma::peaks
