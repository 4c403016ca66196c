#include "pipeline/stages/fold/whitening.hpp"

#include "pipeline/compute/fftw_in_place.hpp"
#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/noise/blocks.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

namespace ozma::dispersed {
namespace {

// A mean of powers, and how many independent ones it is worth.
struct MeanPower {
    double level = 0;
    double count = 0;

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

// Of the powers up to `most`. Floats hold the sum of one piece well enough.
OZMA_VECTORIZED double mean_up_to(std::span<const float> powers, float most) {
    constexpr std::size_t piece = 1024;
    double total = 0;
    double count = 0;
    for (std::size_t first = 0; first < powers.size(); first += piece) {
        const std::array<float, 2> sums = sums_of<2>(
            powers.subspan(first, std::min(piece, powers.size() - first)), [&](const EightFloats& some,
                                                                               std::array<EightFloats, 2>& terms)
                                                                               __attribute__((always_inline)) {
                                                                                   terms[0] = some <= most
                                                                                                  ? some
                                                                                                  : EightFloats{};
                                                                                   terms[1] = some <= most
                                                                                                  ? EightFloats{} + 1
                                                                                                  : EightFloats{};
                                                                               });
        total += sums[0];
        count += sums[1];
    }
    return total / std::max(count, 1.0);
}

// Multiplies the values by a gain that starts at `gain`, and rises by `slope` from one to the next.
OZMA_VECTORIZED void apply_ramp(std::span<std::complex<float>> values, double gain, double slope) {
    auto* const parts = reinterpret_cast<float*>(values.data());
    for (std::size_t k = 0; k < values.size(); ++k) {
        const auto own = static_cast<float>(gain + slope * static_cast<std::int32_t>(k));
        parts[2 * k] *= own;
        parts[2 * k + 1] *= own;
    }
}

// Starts from the median, and averages the powers that are under `line_ratio` times the level.
MeanPower mean_without_lines(std::span<const float> powers) {
    constexpr double line_ratio = 6;
    constexpr double kept_mean = 0.98509; // of exponential powers that are under 6
    constexpr double efficiency = 0.75;   // what that cut and the padding leave of each power's worth
    std::vector<float> sample(std::min<std::size_t>(powers.size(), 255));
    for (std::size_t i = 0; i < sample.size(); ++i)
        sample[i] = powers[i * powers.size() / sample.size()];
    double level = median(sample) / std::numbers::ln2;
    for (int round = 0; round < 2; ++round)
        level = mean_up_to(powers, static_cast<float>(line_ratio * level)) / kept_mean;
    return {level, efficiency * to_double(powers.size())};
}

// A power over a mean of n others exceeds x with the chance (1 + x / n)^-n, not exp(-x). This factor on the mean makes
// up for that at the x of a wide pulse on the threshold.
double margin_for(double count) {
    constexpr double threshold_power = 15;
    return std::expm1(threshold_power / count) * count / threshold_power;
}

} // namespace

// A length that FFTW is quick at, with room for a smooth way from the series' end round to its start.
std::size_t SeriesTransform::padded_size(std::size_t bins, std::size_t max_factor) {
    const std::size_t least = bins + bins / 32 + 1;
    const std::size_t step = std::max(std::bit_floor(least) / 8, 2 * max_factor);
    return (least + step - 1) / step * step;
}

bool NoiseSpectrum::is_coloured() const {
    return std::ranges::any_of(nodes, [](const Node& node) { return node.excess > 1.3; });
}

SeriesTransform::SeriesTransform(std::span<const float> series, std::size_t max_factor)
    : SeriesTransform(
          series.size(), [&](std::span<float> values) { std::ranges::copy(series, values.begin()); }, max_factor) {}

// The padding fades from the mirror image of the series' end to that of its start, so it has the same spectrum.
SeriesTransform::SeriesTransform(std::size_t bins, const std::function<void(std::span<float>)>& fill,
                                 std::size_t max_factor)
    : bins_(bins) {
    const std::size_t size = padded_size(bins_, max_factor);
    half_.resize(size / 2 + 1);
    const std::span<float> values(reinterpret_cast<float*>(half_.data()), size + 2);
    const std::span<float> series = values.first(bins_);
    fill(series);
    const std::span<float> padding = values.first(size).subspan(bins_);
    for (std::size_t i = 0; i < padding.size(); ++i) {
        const float along = (static_cast<float>(i) + 0.5F) / static_cast<float>(padding.size());
        const float start_share = along * along * (3 - 2 * along);
        padding[i] = std::sqrt(std::max(1 - start_share, 0.0F)) * series[bins_ - 1 - std::min(i, bins_ - 1)] +
                     std::sqrt(start_share) * series[std::min(padding.size() - 1 - i, bins_ - 1)];
    }
    real_fft_in_place(values);
    half_.pop_back();
    apply_ramp(half_, 1 / std::sqrt(to_double(size)), 0);
    half_[0] = 0;
}

// The level is measured in windows that overlap by half, and grow with frequency. An excess counts where it is
// significant, and from there outwards for as long as it lasts. So white noise is left exactly as it is.
NoiseSpectrum SeriesTransform::noise(bool is_cautious) const {
    constexpr std::size_t narrowest = 12;
    constexpr std::size_t widest = 2048;
    constexpr double significant_sigmas = 3.5;
    constexpr double lasting_sigmas = 0.5;
    constexpr double least_white = 1e-12;
    NoiseSpectrum noise;
    const std::vector<float> powers = powers_of(half_);
    const std::span<const float> all(powers);
    if (const MeanPower upper = mean_without_lines(all.subspan(all.size() / 4)); std::abs(upper.sigmas_over(1)) > 2.5)
        noise.white = std::max(upper.level, least_white);

    std::vector<MeanPower> means;
    for (std::size_t first = 1, width = narrowest; first + narrowest <= all.size(); first += width / 2) {
        width = std::min(std::clamp(first * 2 / 3, narrowest, widest), all.size() - first);
        means.push_back(mean_without_lines(all.subspan(first, width)));
        noise.nodes.push_back({(to_double(first) + to_double(width - 1) / 2) / to_double(2 * all.size())});
    }
    const auto accept = [&](std::size_t i, std::size_t neighbour) {
        const bool goes_on = neighbour < means.size() && noise.nodes[neighbour].excess > 1;
        if (means[i].sigmas_over(noise.white) > (goes_on ? lasting_sigmas : significant_sigmas))
            noise.nodes[i].excess = means[i].level / noise.white * (is_cautious ? margin_for(means[i].count) : 1);
    };
    for (std::size_t i = 0; i < means.size(); ++i)
        accept(i, i - 1); // one before the first has wrapped round
    for (std::size_t i = means.size(); i-- > 0;)
        accept(i, i + 1);
    return noise;
}

// The gain runs straight from node to node, as a random walk's would. If the first has an excess, it starts from zero.
SeriesTransform& SeriesTransform::whiten(const NoiseSpectrum& noise) {
    const double white_gain = 1 / std::sqrt(noise.white);
    double place = 0;
    double gain = !noise.nodes.empty() && noise.nodes.front().excess > 1 ? 0 : white_gain;
    std::size_t k = 0;
    const auto run_to = [&](double next_place, double next_gain) {
        const double slope = (next_gain - gain) / (next_place - place);
        const std::size_t end = std::clamp(whole_up(next_place), k, half_.size());
        apply_ramp(std::span(half_).subspan(k, end - k), gain + slope * (to_double(k) - place), slope);
        k = end;
        place = next_place;
        gain = next_gain;
    };
    for (const NoiseSpectrum::Node& node : noise.nodes)
        run_to(node.frequency * to_double(2 * half_.size()), white_gain / std::sqrt(node.excess));
    run_to(to_double(half_.size()), gain);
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
