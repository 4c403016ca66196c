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
// `errors`.
double shape_fraction(std::span<float> differences, double gamma_shape, double bins_per_value, double errors = 4) {
    constexpr double median_difference = median_distance_sigmas * 1.4142; // of two unit Gaussians
    constexpr double median_precision = 1.3;                              // from n of them: this / sqrt(n)
    const double precision = median_precision * std::sqrt(bins_per_value / to_double(differences.size()));
    const double excess = median_without_steps(differences) / median_difference * std::sqrt(9 * gamma_shape);
    return excess > 1 + errors * precision ? std::pow(excess * (1 + precision), -2) : 1;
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

MeanSpectrum::MeanSpectrum(const PeakRules& rules, std::span<const double> sums, std::uint64_t spectra,
                           std::span<const double> worth)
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
    set_limits(worth);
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
        for (std::size_t k = parts.bins_of(part).first; k < parts.bins_of(part).end; ++k)
            differences[k] = scale * std::abs(roots[k] - roots[k >= scatter_lag ? k - scatter_lag : k + scatter_lag]);
    }
    // The regions that pass are measured again together, which shows a smaller excess.
    std::vector<float>& passed = roots;
    passed.clear();
    const std::size_t width = std::min(region_bins, rules_.bins);
    for (std::size_t region = 0; region < fractions.size(); ++region) {
        const std::size_t first = std::min(region * width, rules_.bins - width);
        const std::span<float> own = std::span(differences).subspan(first, width);
        const bool is_patchy = has_calm_quarter(own);
        fractions[region] = shape_fraction(own, noise_.gamma_shape, rules_.bins_per_value);
        if (fractions[region] == 1) {
            const std::span<const float> fresh = own.first(std::min(width, rules_.bins - region * width));
            passed.insert(passed.end(), fresh.begin(), fresh.end());
            continue;
        }
        if (!is_patchy)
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

PeakJudge MeanSpectrum::judge_at(std::size_t bin) const {
    return {view(), noise_at(bin), rules_.line_log_chance};
}

// The higher of the two sides' medians, from `distance` to twice that, which a window stretches.
double MeanSpectrum::level_beside(std::size_t bin, double distance) const {
    const std::size_t near = whole_up(distance * rules_.bins_per_value);
    double level = 0;
    for (const bool upward : {false, true}) {
        std::vector<float> side;
        for (std::size_t step = near; step <= 2 * near; ++step)
            if (const std::size_t k = upward ? bin + step : bin - step; k < rules_.bins)
                side.push_back(power_[k]);
        if (!side.empty())
            level = std::max<double>(level, median(side));
    }
    return level;
}

// Empty if the bin is a lesser peak on the top of a line.
std::optional<Line> MeanSpectrum::peak_at(std::size_t bin) const {
    const auto bins_over = [&](double level, double fraction, double most) {
        const double height = std::max(power_[bin] - level, 0.0);
        const auto is_over = [&](std::size_t k) {
            return k < rules_.bins && power_[k] > level + fraction * height && power_[k] - level <= most * height;
        };
        IndexRange bins{bin, bin + 1};
        while (is_over(bins.first - 1))
            --bins.first;
        while (is_over(bins.end))
            ++bins.end;
        return bins;
    };
    const double noise = noise_under(bin);
    const double high_side = level_beside(bin, 5);
    const double foot = std::min(noise, high_side); // the baseline of a small spectrum partly follows a line
    const IndexRange top = bins_over(high_side, 0.5, 3);
    if (std::ranges::max(std::span(power_).subspan(top.first, top.size())) > power_[bin])
        return std::nullopt;
    const bool is_narrow = to_double(top.size()) < 2.5 + rules_.bins_per_value;
    const bool is_tone = is_narrow && level_beside(bin, 2) - foot < (power_[bin] - foot) / 4;
    Line line{.bin = bin,
              .power = power_[bin] / noise,
              .sigma = sigma_of(log_chance(power_[bin] / noise, noise_at(bin))),
              .half_power = is_narrow ? top : bins_over(foot, 0.5, 1),
              .hill = bins_over(foot, 0.5, 2),
              .body = bins_over(noise, 0.125, 1),
              .is_narrow = is_narrow,
              .is_tone = is_tone};
    for (std::size_t k = line.body.first; k < line.body.end; ++k)
        line.body_excess += power_[k] / noise - 1;
    return line;
}

std::vector<Line> MeanSpectrum::find_peaks() const {
    const SpectrumView spectrum = view();
    std::vector<Line> peaks;
    for (std::size_t first = 0; first < rules_.bins; first += segment_bins_) {
        const double limit = limits_[first / segment_bins_];
        for (std::size_t k = first; k < std::min(first + segment_bins_, rules_.bins); ++k) {
            if (!(power_[k] > limit * level_[k]) || !spectrum.is_local_maximum(k))
                continue;
            const PeakJudge judge = judge_at(k);
            if (const std::optional<Line> peak =
                    judge.has_quiet_sides(k) || judge.stands_out(k) ? peak_at(k) : std::nullopt)
                peaks.push_back(*peak);
        }
    }
    return peaks;
}

// Whether half of a wide line's power could have leaked from narrow ones. A skirt falls with the distance squared, so
// its height two bins from the peak bounds it. `rest` lacks the narrow lines themselves.
bool MeanSpectrum::is_skirt(const WideLine& line, std::span<const float> rest, std::span<const Line> peaks) const {
    const IndexRange bins = line.bins;
    double excess = 0;
    for (const float power : rest.subspan(bins.first, bins.size()))
        excess += std::isnan(power) ? 0 : power * (1 - 1 / line.power);
    const std::size_t reach = 4 * bins.size() + 256;
    double leaked = 0;
    for (auto peak = std::ranges::lower_bound(peaks, bins.first - std::min(bins.first, reach), {}, &Line::bin);
         peak != peaks.end() && peak->bin < bins.end + reach; ++peak) {
        if (!std::isnan(rest[peak->bin]))
            continue;
        const double beside = std::min(power_[peak->bin - std::min<std::size_t>(peak->bin, 2)],
                                       power_[std::min(peak->bin + 2, rules_.bins - 1)]);
        const double scale = std::max(0.0, beside - power_[peak->bin] / peak->power) * 2.5 * 2.5;
        for (std::size_t k = bins.first; k < bins.end; ++k)
            leaked += std::isnan(rest[k]) ? 0 : scale / std::pow(to_double(k) - to_double(peak->bin), 2);
    }
    return leaked >= excess / 2;
}

std::vector<Line> MeanSpectrum::find_summed_lines(std::span<const Line> peaks, std::span<const float> blank) const {
    float floor = 0;
    for (const Baseline& baseline : baselines_)
        floor += baseline.floor();
    std::vector<float> rest(rules_.bins);
    std::ranges::transform(power_, rest.begin(), [&](float power) { return std::max(power, floor); });
    for (std::size_t k = 0; k < blank.size(); ++k)
        rest[k] = blank[k] > most_blank ? left_out : rest[k];
    for (const Line& peak : peaks) {
        if (!peak.is_tone)
            continue;
        const double raised = 1 + 3 / std::sqrt(noise_at(peak.bin).gamma_shape);
        const auto falls_to = [&](std::size_t k, std::size_t from) {
            return k < rules_.bins && power_[k] < power_[from] && power_[k] > raised * level_[k];
        };
        IndexRange core = peak.half_power;
        while (falls_to(core.first - 1, core.first))
            --core.first;
        while (falls_to(core.end, core.end - 1))
            ++core.end;
        std::ranges::fill(std::span(rest).subspan(core.first, core.size()), left_out);
    }
    // A run of blanks is filled in from ten values, whose noise all its bins then share.
    const auto gamma_shape = [&](std::size_t bin, std::size_t width) {
        return noise_at(bin).gamma_shape / (blank.empty() ? 1 : 1 + blank[bin] * to_double(width) / 5);
    };
    std::vector<Line> lines;
    const auto is_explained = [&](const WideLine& line) { return is_skirt(line, rest, peaks); };
    for (const WideLine& line :
         find_wide_lines(rest, {gamma_shape, std::max(noise_.gamma_shape, least_shape), rules_.bins_per_value,
                                rules_.wide_log_false_alarms, is_explained})) {
        // In a line of few bins, the strongest says more than the middle does.
        constexpr std::size_t few_bins = 16;
        const std::span<const float> own = std::span(power_).subspan(line.bins.first, line.bins.size());
        lines.push_back(
            {.bin = line.bins.first + (own.size() <= few_bins
                                           ? static_cast<std::size_t>(std::ranges::max_element(own) - own.begin())
                                           : (own.size() - 1) / 2),
             .power = line.power,
             .sigma = sigma_of(line.log_chance),
             .half_power = line.bins,
             .hill = line.bins,
             .body = line.bins,
             .body_excess = (line.power - 1) * to_double(line.bins.size()),
             .is_summed = true});
    }
    return lines;
}

// Whether a wide line belongs to a carrier that has more power than it: as the close sidebands around it, or as the
// narrow filter that a receiver has for it, beyond which there is next to no noise.
bool MeanSpectrum::is_foot_of(const Line& carrier, const Line& wide) const {
    constexpr std::size_t close_bins = 64;
    constexpr double filter_ratio = 1e4;
    const IndexRange bins = wide.half_power;
    const std::span<const float> own = std::span(power_).subspan(bins.first, bins.size());
    std::vector<float> values(own.begin(), own.end());
    const std::size_t margin = bins.size() / 4;
    const bool is_offset = rules_.complex && carrier.bin == rules_.bins / 2; // a receiver that is tuned to a faint line
    return carrier.bin >= bins.first + margin && carrier.bin + margin < bins.end &&
           power_[carrier.bin] > median(values) * (1 - 1 / wide.power) * to_double(bins.size()) &&
           wide.power > (bins.size() > close_bins ? filter_ratio : (is_offset ? Baseline::lifted : 0));
}

// A low and broad peak that no boxcar confirms is a hump of the band, unless a narrow one stands out on top of it.
bool MeanSpectrum::is_hump(const Line& peak) const {
    return peak.power <= Baseline::lifted && to_double(peak.hill.size()) >= 6 * rules_.bins_per_value &&
           !(peak.is_narrow && judge_at(peak.bin).stands_out(peak.bin, 4));
}

bool MeanSpectrum::is_gap_between_notches(const Line& line) const {
    const IndexRange top = line.is_summed ? line.half_power : IndexRange{line.bin, line.bin + 1};
    const double power = std::reduce(&power_[top.first], power_.data() + top.end, 0.0) / to_double(top.size());
    return judge_at(line.bin).is_gap_between_notches(line.hill, power, top.size(), power / line.power);
}

// A peak on a wide line is a line of its own only if it is far narrower, and stands out from the wide line's bins.
std::vector<Line> MeanSpectrum::find_lines(std::span<const float> blank) const {
    const std::vector<Line> peaks = find_peaks();
    std::vector<bool> is_own(peaks.size());
    std::transform(peaks.begin(), peaks.end(), is_own.begin(), [&](const Line& peak) { return !is_hump(peak); });

    std::vector<Line> lines;
    for (const Line& wide : find_summed_lines(peaks, blank)) {
        const std::size_t width = wide.half_power.size();
        const auto peak_from = [&](std::size_t bin) {
            return static_cast<std::size_t>(std::ranges::lower_bound(peaks, bin, {}, &Line::bin) - peaks.begin());
        };
        const IndexRange on_it{peak_from(wide.bin - std::min(wide.bin, width + 1)), peak_from(wide.bin + width + 2)};
        const auto is_far_narrower = [&](const Line& peak) { return far_narrower * peak.half_power.size() <= width; };
        if (std::ranges::any_of(std::span(peaks).subspan(on_it.first, on_it.size()), [&](const Line& peak) {
                return peak.is_tone && (is_far_narrower(peak) ? is_foot_of(peak, wide) : peak.sigma > wide.sigma);
            }))
            continue;
        lines.push_back(wide);
        for (std::size_t i = on_it.first; i < on_it.end; ++i)
            is_own[i] = is_own[i] && peaks[i].is_narrow && is_far_narrower(peaks[i]) &&
                        judge_at(peaks[i].bin).stands_out(peaks[i].bin, width / 8);
    }
    for (std::size_t i = 0; i < peaks.size(); ++i)
        if (is_own[i])
            lines.push_back(peaks[i]);
    std::erase_if(lines, [&](const Line& line) {
        return (!blank.empty() && !line.is_summed && blank[line.bin] > most_blank) || is_gap_between_notches(line);
    });
    std::ranges::stable_sort(lines, {}, &Line::bin);
    return lines;
}

double MeanSpectrum::log_chance_at(std::size_t bin) const {
    return silent() ? 0 : log_chance(power_[bin] / noise_under(bin), noise_at(bin));
}

} // namespace ozma::peaks
