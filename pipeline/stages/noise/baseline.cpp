#include "pipeline/stages/noise/baseline.hpp"

#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace ozma {
namespace {

constexpr double wanted_level_shape = 1024; // a scatter of 3%
constexpr std::size_t usual_block_bins = 64;
constexpr std::size_t max_block_bins = 256;
constexpr double clamped_fraction = 0.01; // at each end
// Below this fraction of a spectrum's total power lies the rounding error of a float FFT, which is not noise.
constexpr double rounding_floor = 1e-13;
constexpr float least_level = 1e-35F; // its reciprocal is still a float
// From this ratio on, a tone between two bins leaks enough to lift its block.
constexpr float lifting_ratio = 30;

std::size_t choose_block_bins(std::size_t bins, double values_per_bin) {
    const auto wanted = std::bit_ceil(static_cast<std::size_t>(wanted_level_shape / values_per_bin));
    // A bandpass has the same shape however few bins it has, so a small FFT needs narrower blocks.
    const std::size_t narrowest =
        std::clamp<std::size_t>(bins / 256, std::clamp<std::size_t>(bins / 64, 4, 16), usual_block_bins);
    const std::size_t widest = std::max(bins / 4, std::min(bins, usual_block_bins));
    return std::min(std::clamp(wanted, narrowest, max_block_bins), widest);
}

} // namespace

void check_finite(double total_power) {
    if (!std::isfinite(total_power))
        throw InputError("the samples are too large to square in single precision; check --format, or scale them down");
}

Baseline::Baseline(std::span<const float> power, double gamma_shape, double bins_per_value)
    : block_bins_(choose_block_bins(power.size(), gamma_shape / bins_per_value)),
      level_shape_(gamma_shape * std::max(1.0, to_double(block_bins_) / bins_per_value)),
      nodes_(power.size() / block_bins_), level_(power.begin(), power.end()) {
    const double total = std::reduce(power.begin(), power.end(), 0.0);
    check_finite(total);
    silent_ = total == 0;
    floor_ = std::max(static_cast<float>(total * rounding_floor), least_level);

    const MedianLevel by_median(gamma_shape);
    for (std::size_t i = 0; i < nodes_.size(); ++i)
        nodes_[i] = static_cast<float>(by_median.level(std::span(level_).subspan(i * block_bins_, block_bins_)));
    interpolate();

    const auto low = static_cast<float>(gamma_quantile(gamma_shape, clamped_fraction));
    const auto high = static_cast<float>(gamma_quantile(gamma_shape, 1 - clamped_fraction));
    const double expected_sum = clamped_gamma_mean(gamma_shape, low, high) * to_double(block_bins_);
    for (std::size_t k = 0; k < power.size(); ++k)
        level_[k] = std::min(std::max(power[k] / level_[k], low), high);
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
        const std::span<const float> ratios = std::span(level_).subspan(i * block_bins_, block_bins_);
        nodes_[i] *= static_cast<float>(std::reduce(ratios.begin(), ratios.end(), 0.0) / expected_sum);
    }
    interpolate();
}

void Baseline::interpolate() {
    for (float& node : nodes_)
        node = std::max(node, floor_);
    std::ranges::fill(level_, nodes_.front());
    for (std::size_t i = 0; i + 1 < nodes_.size(); ++i) {
        // The first and last pieces run on to the ends of the band.
        const std::size_t begin = i == 0 ? 0 : i * block_bins_ + block_bins_ / 2;
        const std::size_t end = i + 2 == nodes_.size() ? level_.size() : (i + 1) * block_bins_ + block_bins_ / 2;
        const double log_step = std::log(to_double(nodes_[i + 1]) / nodes_[i]) / to_double(block_bins_);
        const double step = std::exp(log_step);
        double value =
            nodes_[i] * std::exp(log_step * (to_double(begin) + 0.5 - (to_double(i) + 0.5) * to_double(block_bins_)));
        for (std::size_t k = begin; k < end; ++k, value *= step)
            level_[k] = std::max(static_cast<float>(value), floor_);
    }
}

float Baseline::broad_level(std::size_t bin) const {
    const std::size_t reach = std::clamp<std::size_t>(nodes_.size() / 32, 2, 64);
    const std::size_t node = std::min(bin / block_bins_, nodes_.size() - 1);
    const std::size_t first = node - std::min(node, reach);
    const auto near = std::span(nodes_).subspan(first, std::min(node + reach + 1, nodes_.size()) - first);
    std::vector<float> values(near.begin(), near.end());
    return median(values);
}

float Baseline::noise_under(std::size_t bin, float power) const {
    const float broad = std::min(level_[bin], broad_level(bin));
    return power > lifting_ratio * level_[bin] || level_[bin] > lifted * broad ? broad : level_[bin];
}

} // namespace ozma
