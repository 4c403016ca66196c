#include "pipeline/stages/noise/baseline.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/error.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/noise/local_noise.hpp"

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

// The mean of the powers over their levels, each clamped to [low, high]. Overwrites the levels.
OZMA_VECTORIZED float winsorised_ratio(std::span<const float> powers, std::span<float> levels, float low, float high) {
    for (std::size_t k = 0; k < powers.size(); ++k)
        levels[k] = powers[k] / levels[k];
    const auto [sum] = sums_of<1>(
        levels, [=](const EightFloats& ratios, std::array<EightFloats, 1>& terms) __attribute__((always_inline)) {
            terms[0] = ratios < low ? EightFloats{} + low : EightFloats{};
            terms[0] = ratios >= low ? (ratios < high ? ratios : EightFloats{} + high) : terms[0];
        });
    return sum / static_cast<float>(powers.size());
}

// The medians of eight blocks, one in each lane of a vector, as median() gives them. A range of the values' bits is
// halved until its middle has half of the block below it. `keys` is scratch space.
OZMA_VECTORIZED std::array<float, 8> eight_medians(const std::array<std::span<const float>, 8>& blocks,
                                                   std::vector<std::int32_t>& keys) {
    using Eight = std::int32_t __attribute__((vector_size(32), aligned(4), may_alias));
    constexpr std::int32_t highest = std::numeric_limits<std::int32_t>::max();
    const std::size_t size = std::ranges::max(blocks, {}, &std::span<const float>::size).size();
    keys.assign(8 * size, highest);
    Eight rank{};
    for (std::size_t lane = 0; lane < 8; ++lane) {
        rank[lane] = static_cast<std::int32_t>(blocks[lane].size() / 2);
        for (std::size_t k = 0; k < blocks[lane].size(); ++k)
            keys[8 * k + lane] = std::bit_cast<std::int32_t>(blocks[lane][k]);
    }
    auto* const rows = reinterpret_cast<Eight*>(keys.data());
    Eight low = Eight{} + highest;
    Eight high{};
    for (std::size_t k = 0; k < size; ++k) {
        rows[k] = rows[k] > 0 ? rows[k] : Eight{};
        low = rows[k] < low ? rows[k] : low;
        high = ((rows[k] > high) & (rows[k] < highest)) ? rows[k] : high;
    }
    // At most `rank` values lie below `low`, and more than that up to `high`.
    Eight below_low{};
    for (Eight open = (low < high) & (below_low < rank);
         (open[0] | open[1] | open[2] | open[3] | open[4] | open[5] | open[6] | open[7]) != 0;
         open = (low < high) & (below_low < rank)) {
        const Eight middle = high - ((high - low) >> 1);
        Eight below{};
#pragma GCC unroll 4
        for (std::size_t k = 0; k < size; ++k)
            below -= rows[k] < middle; // true is -1
        high = below > rank ? middle - 1 : high;
        low = below > rank ? low : middle;
        below_low = below > rank ? below_low : below;
    }
    Eight upper = Eight{} + highest;
    Eight lower{};
    for (std::size_t k = 0; k < size; ++k) {
        upper = ((rows[k] >= low) & (rows[k] < upper)) ? rows[k] : upper;
        lower = ((rows[k] < low) & (rows[k] > lower)) ? rows[k] : lower;
    }
    std::array<float, 8> medians{};
    for (std::size_t lane = 0; lane < 8; ++lane) {
        const auto own = std::bit_cast<float>(std::int32_t{upper[lane]});
        medians[lane] = blocks[lane].size() % 2 == 1 || below_low[lane] < rank[lane]
                            ? own
                            : own / 2 + std::bit_cast<float>(std::int32_t{lower[lane]}) / 2;
    }
    return medians;
}

// A block that may hold a step, or part of its ramp.
struct Edge {
    std::size_t block;
    float low; // the levels around it
    float high;
    float belief;
};

// An edge is a jump across one block that is significant, and far larger than the rises from block to block around it.
// A signal that lifts a block or two is none. `error` is relative.
std::vector<Edge> find_edges(std::span<const float> nodes, float error) {
    const auto node = [&](std::ptrdiff_t i) {
        return nodes[static_cast<std::size_t>(std::clamp<std::ptrdiff_t>(i, 0, std::ssize(nodes) - 1))];
    };
    const auto without_signals = [&](std::ptrdiff_t i) {
        std::array near{node(i - 2), node(i - 1), node(i), node(i + 1), node(i + 2)};
        return std::min(short_median(near), node(i));
    };
    const float least_ratio = std::exp(3 * error);
    std::vector<Edge> edges;
    for (std::ptrdiff_t i = 0; i < std::ssize(nodes); ++i) {
        if (const auto [low, high] = std::minmax({node(i - 1), node(i), node(i + 1)}); high < least_ratio * low)
            continue;
        std::array<float, 13> rises{};
        for (std::ptrdiff_t other = i - 6; float& rise : rises) {
            rise = std::abs(std::log(node(other + 1) / node(other)));
            ++other;
        }
        const auto [low, high] = std::minmax({without_signals(i - 1), without_signals(i), without_signals(i + 1)});
        if (const float belief = Estimate{std::log(high / low), std::max(error, short_median(rises))}.belief(0);
            belief > 0)
            edges.push_back({static_cast<std::size_t>(i), low, high, belief});
    }
    return edges;
}

// The level in the middle of a few powers, and its relative error. Their median lies on the middle's side of an edge,
// though at an extreme of that side's noise, so the level is the mean of the powers near the median.
Estimate level_on_edge(std::span<const float> powers, float scatter) {
    std::vector<float> sorted(powers.begin(), powers.end());
    const float middle = std::max(short_median(sorted), least_live_level);
    float count = 0;
    float sum = 0;
    for (const float power : powers) {
        const float share = 1 - Estimate{std::log(std::max(power / middle, least_live_level)), scatter}.belief(0);
        count += share;
        sum += share * power;
    }
    return count > 0 ? Estimate{sum / count, scatter / std::sqrt(count)} : Estimate{0, scatter};
}

} // namespace

void check_finite(double total_power) {
    if (!std::isfinite(total_power))
        throw InputError("the samples are too large to square in single precision; check --format, or scale them down");
}

Baseline::Baseline(std::span<const float> power, double gamma_shape, double bins_per_value)
    : block_bins_(choose_block_bins(power.size(), gamma_shape / bins_per_value)),
      level_shape_(gamma_shape * std::max(1.0, to_double(block_bins_) / bins_per_value)),
      nodes_(BlockRule{block_bins_}.count(power.size())), level_(power.size()) {
    const double total = std::reduce(power.begin(), power.end(), 0.0);
    check_finite(total);
    silent_ = total == 0;
    floor_ = std::max(static_cast<float>(total * rounding_floor), least_live_level);

    const BlockRule blocks{block_bins_};
    const double median_of_noise = gamma_quantile(gamma_shape, 0.5);
    std::vector<std::int32_t> keys;
    for (std::size_t first = 0; first < nodes_.size(); first += 8) {
        std::array<std::span<const float>, 8> some;
        for (std::size_t i = 0; i < some.size(); ++i)
            some[i] = blocks.block(power, std::min(first + i, nodes_.size() - 1));
        const std::array<float, 8> medians = eight_medians(some, keys);
        for (std::size_t i = first; i < std::min(first + 8, nodes_.size()); ++i)
            nodes_[i] = static_cast<float>(medians[i - first] / median_of_noise);
    }
    interpolate();

    const auto low = static_cast<float>(gamma_quantile(gamma_shape, clamped_fraction));
    const auto high = static_cast<float>(gamma_quantile(gamma_shape, 1 - clamped_fraction));
    const auto of_noise = static_cast<float>(clamped_gamma_mean(gamma_shape, low, high));
    for (std::size_t i = 0; i < nodes_.size(); ++i)
        nodes_[i] *= winsorised_ratio(blocks.block(power, i), blocks.block(std::span(level_), i), low, high) / of_noise;
    interpolate();
    follow_edges(power, gamma_shape, bins_per_value);
}

void Baseline::follow_edges(std::span<const float> power, double gamma_shape, double bins_per_value) {
    constexpr std::size_t half = 8;
    const auto scatter = static_cast<float>(1 / std::sqrt(gamma_shape));
    // A ramp across a jump of under one scatter is off by less than half of that.
    const float jump_error = std::max(static_cast<float>(2 / std::sqrt(level_shape_)), scatter / 3);
    const BlockRule blocks{block_bins_};
    for (const Edge& edge : find_edges(nodes_, jump_error))
        for (std::size_t k = blocks.first(edge.block, power.size()); k < blocks.first(edge.block + 1, power.size());
             ++k) {
            const std::size_t reach = std::min({half, k, power.size() - 1 - k});
            const Estimate own = level_on_edge(power.subspan(k - reach, 2 * reach + 1), scatter);
            const float error = own.error * static_cast<float>(std::sqrt(bins_per_value));
            // A level that is too low makes false signals, so the upper one holds unless this is significantly less.
            const Estimate drop{std::log(std::clamp(own.value, edge.low, edge.high) / edge.high), error};
            level_[k] *= std::pow(edge.high * std::exp(drop.belief(0) * drop.value) / level_[k], edge.belief);
        }
}

void Baseline::interpolate() {
    for (float& node : nodes_)
        node = std::max(node, floor_);
    // The first and last slopes run on to the ends of the band.
    const auto beyond = [&](float last, float inner) {
        return std::clamp(last * std::sqrt(last / inner), floor_, std::numeric_limits<float>::max());
    };
    const std::size_t step = nodes_.size() > 1 ? 1 : 0;
    std::vector<float> all{beyond(nodes_.front(), nodes_[step])};
    all.insert(all.end(), nodes_.begin(), nodes_.end());
    all.push_back(beyond(nodes_.back(), nodes_[nodes_.size() - 1 - step]));
    join_nodes(all, {block_bins_}, level_, Ramp::exponential);
}

// The block that holds a step may have the lower level, so the medians are those around its two neighbours.
float Baseline::broad_level(std::size_t bin) const {
    const std::size_t reach = std::clamp<std::size_t>(nodes_.size() / 32, 2, 64);
    const auto median_around = [&](std::size_t node) {
        const std::size_t first = node - std::min(node, reach);
        const auto near = std::span(nodes_).subspan(first, std::min(node + reach + 1, nodes_.size()) - first);
        std::vector<float> values(near.begin(), near.end());
        return median(values);
    };
    const std::size_t node = bin * nodes_.size() / level_.size();
    return std::max(median_around(node > 1 ? node - 1 : node),
                    median_around(node + 2 < nodes_.size() ? node + 1 : node));
}

float Baseline::noise_under(std::size_t bin, float power) const {
    const float broad = std::min(level_[bin], broad_level(bin));
    return power > lifting_ratio * level_[bin] || level_[bin] > lifted * broad ? broad : level_[bin];
}

} // namespace ozma
