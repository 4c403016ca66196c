#include "pipeline/search/peaks/mean_spectrum.hpp"

#include "fft/transform.hpp"
#include "pipeline/core/number.hpp"

#include <algorithm>
#include <map>

namespace ozma::peaks {
namespace {

constexpr std::size_t region_bins = 512;
constexpr std::size_t scatter_lag = 5; // beyond the reach of any window
constexpr double least_shape = 0.5;

// The cube root of a mean of s powers is nearly Gaussian, with variance 1 / (9 s) (Wilson-Hilferty). So `differences`
// between such roots measure s. Returns it as a fraction of `gamma_shape`, or 1 if the shortfall could be chance.
double shape_fraction(std::span<float> differences, double gamma_shape, double bins_per_value) {
    constexpr double median_difference = median_distance_sigmas * 1.4142; // of two unit Gaussians
    constexpr double median_precision = 1.3;                              // from n of them: this / sqrt(n)
    const double precision = median_precision * std::sqrt(bins_per_value / to_double(differences.size()));
    const double excess = median(differences) / median_difference * std::sqrt(9 * gamma_shape);
    return excess > 1 + 4 * precision ? std::pow(excess * (1 + precision), -2) : 1;
}

} // namespace

MeanSpectrum::MeanSpectrum(const PeakRules& rules, std::span<const double> sums, std::uint64_t spectra)
    : rules_(rules), power_(rules.bins), level_(rules.bins) {
    std::vector<float> mean(rules.bins);
    for (std::size_t first = 0; first < sums.size(); first += rules.bins) {
        for (std::size_t k = 0; k < rules.bins; ++k)
            mean[k] = static_cast<float>(sums[first + k] / to_double(spectra));
        const Baseline& baseline =
            baselines_.emplace_back(mean, to_double(spectra) * rules.gamma_shape, rules.bins_per_value);
        if (baseline.silent())
            continue;
        live_polarizations_ += 1;
        noise_ = {noise_.gamma_shape + to_double(spectra) * rules.gamma_shape,
                  noise_.level_shape + baseline.level_shape()};
        for (std::size_t k = 0; k < rules.bins; ++k) {
            power_[k] += mean[k] / baseline.level()[k];
            level_[k] += baseline.level()[k];
        }
    }
    if (silent())
        return;
    for (std::size_t k = 0; k < rules.bins; ++k)
        power_[k] *= level_[k] / static_cast<float>(live_polarizations_);
    measure_scatter();
    set_limits();
}

// Where a few loud spectra make most of the sum, as with bursts of interference, it scatters more than its count
// of spectra says.
void MeanSpectrum::measure_scatter() {
    shape_fractions_.assign(fft::divide_up(rules_.bins, region_bins), 1);
    if (rules_.bins <= 4 * scatter_lag)
        return;
    std::vector<float> roots(rules_.bins);
    std::ranges::transform(power_, level_, roots.begin(),
                           [](float power, float level) { return std::cbrt(power / level); });
    std::vector<float> differences(rules_.bins);
    for (std::size_t k = 0; k < rules_.bins; ++k)
        differences[k] = std::abs(roots[k] - roots[k >= scatter_lag ? k - scatter_lag : k + scatter_lag]);
    const std::size_t width = std::min(region_bins, rules_.bins);
    for (std::size_t region = 0; region < shape_fractions_.size(); ++region)
        shape_fractions_[region] =
            shape_fraction(std::span(differences).subspan(std::min(region * width, rules_.bins - width), width),
                           noise_.gamma_shape, rules_.bins_per_value);
    const double overall = shape_fraction(differences, noise_.gamma_shape, rules_.bins_per_value);

    // A burst's edge may fill too little of a region to show there, so neighbours count too.
    const std::vector<double> own = shape_fractions_;
    for (std::size_t region = 0; region < own.size(); ++region)
        shape_fractions_[region] = std::min(
            {overall, own[region], own[region - (region > 0 ? 1 : 0)], own[std::min(region + 1, own.size() - 1)]});
}

void MeanSpectrum::set_limits() {
    std::map<double, double> by_shape;
    for (std::size_t first = 0; first < rules_.bins; first += region_bins) {
        const Noise noise = noise_at(first);
        if (!by_shape.contains(noise.gamma_shape))
            by_shape[noise.gamma_shape] = threshold(rules_.line_log_chance, noise);
        limits_.push_back(by_shape[noise.gamma_shape]);
    }
}

std::vector<float> MeanSpectrum::thresholds(std::size_t step_bins) const {
    std::vector<float> values;
    for (std::size_t bin = step_bins / 2; values.size() < rules_.bins / step_bins; bin += step_bins)
        values.push_back(static_cast<float>(limits_[bin / region_bins] * level_[bin]));
    return values;
}

Noise MeanSpectrum::noise_at(std::size_t bin) const {
    const double fraction = std::max(shape_fractions_[bin / region_bins], least_shape / noise_.gamma_shape);
    return {noise_.gamma_shape * fraction, noise_.level_shape * fraction};
}

double MeanSpectrum::noise_under(std::size_t bin, bool wide) const {
    double level = 0;
    for (const Baseline& baseline : baselines_)
        if (!baseline.silent())
            level += wide ? baseline.broad_level(bin)
                          : baseline.noise_under(bin, power_[bin] / level_[bin] * baseline.level()[bin]);
    return level;
}

Line MeanSpectrum::line_at(std::size_t bin, bool wide) const {
    constexpr double body_fraction = 0.125; // of its height
    const double noise = noise_under(bin, wide);
    const double power = power_[bin] / noise;
    Line line{bin, power, sigma_of(log_chance(power, noise_at(bin))), wide, bin, bin + 1, power};
    const auto in_body = [&](std::size_t k) {
        return power_[k] - noise > body_fraction * (power_[bin] - noise) && power_[k] <= power_[bin];
    };
    while (line.first_bin > 0 && in_body(line.first_bin - 1))
        line.body_power += power_[--line.first_bin] / noise;
    while (line.end_bin < rules_.bins && in_body(line.end_bin))
        line.body_power += power_[line.end_bin++] / noise;
    return line;
}

std::vector<Line> MeanSpectrum::find_lines() const {
    const std::size_t block_bins = baselines_.front().block_bins();
    const SpectrumView view{power_, level_, block_bins, rules_.complex, rules_.bins_per_value};
    std::vector<Line> lines;
    for (std::size_t first = 0; first < rules_.bins; first += region_bins) {
        const double limit = limits_[first / region_bins];
        const PeakJudge judge(view, noise_at(first), rules_.line_log_chance);

        double broad = 0;
        for (std::size_t k = first; k < std::min(first + region_bins, rules_.bins); ++k) {
            if (k == first || k % block_bins == 0)
                broad = noise_under(k, true);
            const bool crosses = power_[k] > limit * level_[k];
            const bool lifted = level_[k] > Baseline::lifted * broad && power_[k] > limit * broad;
            if (!(crosses || lifted) || !view.is_local_maximum(k))
                continue;
            if ((crosses && judge.has_quiet_sides(k)) || judge.stands_out(k))
                lines.push_back(line_at(k, !crosses));
        }
    }
    return lines;
}

double MeanSpectrum::log_chance_at(std::size_t bin) const {
    return silent() ? 0 : log_chance(power_[bin] / noise_under(bin, false), noise_at(bin));
}

} // namespace ozma::peaks
