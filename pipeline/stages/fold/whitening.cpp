#include "pipeline/stages/fold/whitening.hpp"

#include "fft/transform.hpp"
#include "pipeline/compute/fftw_in_place.hpp"
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/noise/blocks.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

namespace ozma::dispersed {
namespace {

// A mean of powers, and how many independent ones it is worth.
struct MeanPower {
    static constexpr double efficiency = 0.75; // what the cut of lines and the padding leave of each power's worth

    MeanPower(double its_level, IndexRange window) : level(its_level), count(efficiency * to_double(window.size())) {}

    double level;
    double count;

    // How far it lies above `expected`, in standard deviations. The cube root of such a mean is nearly Gaussian.
    [[nodiscard]] double sigmas_over(double expected) const {
        return (std::cbrt(level / expected) - 1) * 3 * std::sqrt(count);
    }
};

OZMA_VECTORIZED std::vector<float> powers_of(std::span<const std::complex<float>> values) {
    std::vector<float> powers(values.size());
    const auto* const parts = reinterpret_cast<const float*>(values.data());
    for (std::size_t k = 0; k < powers.size(); ++k)
        powers[k] = parts[2 * k] * parts[2 * k] + parts[2 * k + 1] * parts[2 * k + 1];
    return powers;
}

OZMA_VECTORIZED void apply_ramp(std::span<std::complex<float>> values, double gain, double slope) {
    auto* const parts = reinterpret_cast<float*>(values.data());
    for (std::size_t k = 0; k < values.size(); ++k) {
        const auto own = static_cast<float>(gain + slope * static_cast<std::int32_t>(k));
        parts[2 * k] *= own;
        parts[2 * k + 1] *= own;
    }
}

double mean_without_lines(std::span<const float> powers) {
    std::vector<float> sample(std::min(powers.size(), NoiseWindows::sampled));
    for (std::size_t i = 0; i < sample.size(); ++i)
        sample[i] = powers[i * powers.size() / sample.size()];
    double level = median(sample) / std::numbers::ln2;
    for (int round = 0; round < 2; ++round) {
        const SumUpTo noise = sum_up_to(powers, static_cast<float>(NoiseWindows::line_ratio * level));
        level = noise.total / std::max(noise.count, 1.0) / NoiseWindows::kept_mean;
    }
    return level;
}

// A power over a mean of n others exceeds x with the chance (1 + x / n)^-n, not exp(-x). This factor on the mean makes
// up for that at the x of a wide pulse on the threshold.
double margin_for(double count) {
    constexpr double threshold_power = 15;
    return std::expm1(threshold_power / count) * count / threshold_power;
}

} // namespace

NoiseWindows::NoiseWindows(std::size_t transform_bins) : bins(transform_bins), all{{bins / 4, bins}} {
    constexpr std::size_t narrowest = 12;
    constexpr std::size_t widest = 2048;
    for (std::size_t first = 1, width = narrowest; first + narrowest <= bins; first += width / 2) {
        width = std::min(std::clamp(first * 2 / 3, narrowest, widest), bins - first);
        all.push_back({first, first + width});
    }
}

std::vector<float> NoiseWindows::levels_of(std::span<const std::complex<float>> transform) const {
    const std::vector<float> powers = powers_of(transform);
    std::vector<float> levels;
    for (const IndexRange& window : all)
        levels.push_back(
            static_cast<float>(mean_without_lines(std::span(powers).subspan(window.first, window.size()))));
    return levels;
}

void apply_ramps(std::span<const GainRamp> ramps, std::span<std::complex<float>> transform) {
    for (const GainRamp& ramp : ramps)
        apply_ramp(transform.subspan(ramp.bins.first, ramp.bins.size()), ramp.gain, ramp.slope);
}

// An excess counts where it is significant, and from there outwards for as long as it lasts. So white noise is left
// exactly as it is.
NoiseSpectrum::NoiseSpectrum(const NoiseWindows& windows, std::span<const float> levels, bool is_cautious) {
    constexpr double significant_sigmas = 3.5;
    constexpr double lasting_sigmas = 0.5;
    constexpr double least_white = 1e-12;
    if (const MeanPower upper(levels[0], windows.all[0]); std::abs(upper.sigmas_over(1)) > 2.5)
        white = std::max(upper.level, least_white);

    std::vector<MeanPower> means;
    for (std::size_t i = 1; i < levels.size(); ++i) {
        means.emplace_back(levels[i], windows.all[i]);
        nodes.push_back({to_double(windows.all[i].first + windows.all[i].end - 1) / to_double(4 * windows.bins)});
    }
    const auto accept = [&](std::size_t i, std::size_t neighbour) {
        const bool goes_on = neighbour < means.size() && nodes[neighbour].excess > 1;
        if (means[i].sigmas_over(white) > (goes_on ? lasting_sigmas : significant_sigmas))
            nodes[i].excess = means[i].level / white * (is_cautious ? margin_for(means[i].count) : 1);
    };
    for (std::size_t i = 0; i < means.size(); ++i)
        accept(i, i - 1); // one before the first has wrapped round
    for (std::size_t i = means.size(); i-- > 0;)
        accept(i, i + 1);
}

bool NoiseSpectrum::is_coloured() const {
    return std::ranges::any_of(nodes, [](const Node& node) { return node.excess > 1.3; });
}

// The gain runs straight from node to node, as a random walk's would. If the first has an excess, it starts from zero.
std::vector<GainRamp> NoiseSpectrum::ramps(std::size_t bins) const {
    const double white_gain = 1 / std::sqrt(white);
    double place = 0;
    double gain = !nodes.empty() && nodes.front().excess > 1 ? 0 : white_gain;
    std::vector<GainRamp> all;
    const auto run_to = [&](double next_place, double next_gain) {
        const double slope = (next_gain - gain) / (next_place - place);
        const std::size_t first = all.empty() ? 0 : all.back().bins.end;
        all.push_back(
            {{first, std::clamp(whole_up(next_place), first, bins)}, gain + slope * (to_double(first) - place), slope});
        place = next_place;
        gain = next_gain;
    };
    for (const Node& node : nodes)
        run_to(node.frequency * to_double(2 * bins), white_gain / std::sqrt(node.excess));
    run_to(to_double(bins), gain);
    return all;
}

// 8 to 15 times a power of two, which FFTW and a device are quick at.
std::size_t PaddedSeries::samples_for(std::size_t bins, std::size_t max_factor) {
    const std::size_t least = bins + bins / 32 + 1;
    const std::size_t step = std::max(std::bit_floor(least) / 8, 2 * max_factor);
    return fft::round_up(least, step);
}

PaddedSeries::PaddedSeries(std::span<const float> series, std::size_t max_factor)
    : PaddedSeries(
          series.size(), [&](std::span<float> values) { std::ranges::copy(series, values.begin()); }, max_factor) {}

// The padding fades from the mirror image of the series' end to that of its start, so it has the same spectrum.
PaddedSeries::PaddedSeries(std::size_t series_bins, const std::function<void(std::span<float>)>& fill,
                           std::size_t max_factor)
    : bins(series_bins), pairs(samples_for(bins, max_factor) / 2 + 1) {
    const std::span<float> values(reinterpret_cast<float*>(pairs.data()), samples());
    const std::span<float> series = values.first(bins);
    fill(series);
    const std::span<float> padding = values.subspan(bins);
    for (std::size_t i = 0; i < padding.size(); ++i) {
        const float along = (static_cast<float>(i) + 0.5F) / static_cast<float>(padding.size());
        const float start_share = along * along * (3 - 2 * along);
        padding[i] = std::sqrt(std::max(1 - start_share, 0.0F)) * series[bins - 1 - std::min(i, bins - 1)] +
                     std::sqrt(start_share) * series[std::min(padding.size() - 1 - i, bins - 1)];
    }
}

void transform_in_place(std::span<std::complex<float>> pairs) {
    real_fft_in_place({reinterpret_cast<float*>(pairs.data()), 2 * pairs.size()});
    apply_ramp(pairs, 1 / std::sqrt(to_double(2 * (pairs.size() - 1))), 0);
    pairs[0] = 0;
}

SeriesTransform::SeriesTransform(PaddedSeries series, const Transformer& transform)
    : bins_(series.bins), half_(std::move(series.pairs)) {
    transform(half_);
    half_.pop_back();
}

NoiseSpectrum SeriesTransform::noise(bool is_cautious) const {
    const NoiseWindows windows(half_.size());
    return {windows, windows.levels_of(half_), is_cautious};
}

SeriesTransform& SeriesTransform::whiten(const NoiseSpectrum& noise) {
    apply_ramps(noise.ramps(half_.size()), half_);
    return *this;
}

std::vector<float> SeriesTransform::series(std::size_t factor) const {
    const std::size_t size = 2 * half_.size() / factor;
    const auto scale = static_cast<float>(1 / std::sqrt(to_double(size)));
    const auto* const parts = reinterpret_cast<const float*>(half_.data());
    std::vector<float> values(size + 2);
    std::transform(parts + 2, parts + size, values.begin() + 2, [&](float part) { return part * scale; });
    inverse_real_fft_in_place(values);
    values.resize(bins_ / factor);
    return values;
}

} // namespace ozma::dispersed
