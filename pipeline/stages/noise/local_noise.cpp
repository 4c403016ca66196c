#include "pipeline/stages/noise/local_noise.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <bit>
#include <cstdint>
#include <optional>
#include <utility>

namespace ozma {
namespace {

constexpr float no_data = std::numeric_limits<float>::quiet_NaN();

template <typename Value>
std::span<Value> ramp_of(std::span<Value> line, std::size_t ramp, const BlockRule& rule, std::size_t ramps = 1) {
    return line.first(rule.ramp_first(ramp + ramps, line.size())).subspan(rule.ramp_first(ramp, line.size()));
}

// The nodes of the blocks' middles.
std::span<const float> middles_of(std::span<const float> nodes) {
    return nodes.subspan(1, nodes.size() - 2);
}

// Continues the outermost blocks to the ends of the line, by the lesser of their last two slopes: a step is no slope.
std::array<float, 2> continued(std::span<const Estimate> nodes) {
    const auto beyond = [&](std::size_t last, std::size_t second, std::size_t third) {
        const float outer = nodes[last].value - nodes[second].value;
        const float inner = nodes[second].value - nodes[third].value;
        return nodes[last].value + std::clamp(outer, std::min(inner, 0.0F), std::max(inner, 0.0F)) / 2;
    };
    const std::size_t count = nodes.size();
    return count < 3 ? std::array{nodes.front().value, nodes.back().value}
                     : std::array{beyond(0, 1, 2), beyond(count - 1, count - 2, count - 3)};
}

// Replaces `level` by one sheer step, at the place of least squares, if that fits the values clearly better.
// With `errs_high` the higher side is extended by that place's uncertainty, since a level too low makes false signals.
void fit_step(std::span<const float> values, float from, float to, float scatter, bool errs_high,
              std::span<float> level) {
    const auto [low, high] = std::minmax(from, to);
    double as_it_is = 0; // squares, in variances
    double all_after = 0;
    double change = 0; // from moving the values so far before the step
    double least_change = 0;
    std::size_t place = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
        const auto square = [&, value = std::clamp(values[i], low - 3 * scatter, high + 3 * scatter)](float fit) {
            const double distance = std::isnan(value) ? 0 : (value - fit) / scatter;
            return distance * distance;
        };
        as_it_is += square(level[i]);
        all_after += square(to);
        change += square(from) - square(to);
        place = change < least_change ? i + 1 : place;
        least_change = std::min(least_change, change);
    }
    constexpr double clearly = 4;
    if (all_after + least_change + clearly > as_it_is)
        return;
    const auto doubt = static_cast<std::size_t>(errs_high ? 8 * std::pow(scatter / (high - low), 2) : 0);
    place = from > to ? std::min(place + doubt, level.size()) : place - std::min(place, doubt);
    std::ranges::fill(level.first(place), from);
    std::ranges::fill(level.subspan(place), to);
}

// A step is tried wherever the level changes most from one block to the next but one. It lies in the two ramps that
// meet in the middle of block `i`, and `scatter` is the higher one of the blocks beside that.
bool may_be_step(std::span<const float> middles, std::size_t i, const BlockRule& rule, float scatter) {
    const auto jump = [&](std::size_t at) {
        return at > 0 && at + 1 < middles.size() ? std::abs(middles[at + 1] - middles[at - 1]) : 0;
    };
    const float least_scatters = 4 * std::sqrt(rule.correlation / static_cast<float>(rule.size));
    return jump(i) > least_scatters * scatter && scatter > 0 && jump(i) >= jump(i - 1) && jump(i) > jump(i + 1);
}

// The scatter of powers beside block `i`, which is not at an end.
float scatter_beside(std::span<const float> middles, std::size_t i, const PowerRule& rule) {
    return std::max(middles[i - 1], middles[i + 1]) * rule.scatter;
}

bool may_be_step(std::span<const float> middles, std::size_t i, const PowerRule& rule) {
    return i > 0 && i + 1 < middles.size() && may_be_step(middles, i, rule.blocks, scatter_beside(middles, i, rule));
}

// The highest of the blocks around a ramp, if the level is steep there.
std::optional<float> top_if_steep(std::span<const float> middles, std::size_t ramp, const PowerRule& rule) {
    constexpr float steep_scatters = 1.5F;
    if (ramp == 0 || ramp >= middles.size())
        return std::nullopt;
    const auto [low, high] = std::minmax({middles[ramp - std::min<std::size_t>(ramp, 2)], middles[ramp - 1],
                                          middles[ramp], middles[std::min(ramp + 1, middles.size() - 1)]});
    return high - low < 2 * steep_scatters * rule.scatter * low || high == 0 ? std::nullopt : std::optional(high);
}

// An edge may be neither a ramp nor a step. Where the level is steep it is raised to a running median of the powers
// themselves, which keeps an edge of any shape, but never above the blocks around it.
void raise_on_edge(std::span<const float> powers, std::size_t ramp, float high, const PowerRule& rule,
                   std::span<float> level) {
    constexpr std::size_t half = 8;
    constexpr float raised_scatters = 0.6F; // twice the median's own error
    const std::size_t end_of_ramp = rule.blocks.ramp_first(ramp + 1, powers.size());
    for (std::size_t k = rule.blocks.ramp_first(ramp, powers.size()); k < end_of_ramp; ++k) {
        const std::size_t reach = std::min({half, k, powers.size() - 1 - k});
        const float least = level[k] * (1 + raised_scatters * rule.scatter);
        const std::span<const float> around = powers.subspan(k - reach, 2 * reach + 1);
        if (std::cmp_less_equal(std::ranges::count_if(around, [=](float power) { return power > least; }), reach))
            continue;
        std::array<float, 2 * half + 1> near{};
        const auto end = std::ranges::copy_if(around, near.begin(), [](float power) { return power >= 0; }).out;
        level[k] = std::max(level[k], std::min(short_median({near.begin(), end}), high));
    }
}

// Where a step is not placed, the blocks on both its sides take the level of the next block above: the upper one may
// hold some of the lower band, and a level too low makes false signals. A step is a rise well beyond the median of the
// five around it, which on a slope or a roll-off is the rise itself.
void raise_at_steps(std::span<Estimate> logs, float error) {
    constexpr std::ptrdiff_t padding = 4;
    std::vector<float> rises(padding); // the one from block i to the next is at i + padding
    for (std::size_t i = 0; i + 1 < logs.size(); ++i)
        rises.push_back(logs[i + 1].value - logs[i].value);
    rises.insert(rises.end(), padding, 0);
    // `rise` leads away from the block, in a `way` of 1 or -1.
    const auto raise_towards = [&](const float* rise, std::ptrdiff_t way) {
        const auto rise_at = [&](std::ptrdiff_t blocks) {
            return std::max(static_cast<float>(way) * rise[blocks * way], 0.0F);
        };
        const auto step_at = [&](std::ptrdiff_t blocks) {
            if (rise_at(blocks) < 3 * error) // as nearly always
                return 0.0F;
            std::array near{rise_at(blocks - 2), rise_at(blocks - 1), rise_at(blocks), rise_at(blocks + 1),
                            rise_at(blocks + 2)};
            const float usual = short_median(near);
            return Estimate{std::max(rise_at(blocks), usual), error}.belief(usual);
        };
        return std::max(step_at(0) * (rise_at(0) + rise_at(1)), step_at(-1) * rise_at(0));
    };
    for (std::size_t i = 0; i < logs.size(); ++i)
        logs[i].value += std::max(raise_towards(&rises[i + padding - 1], -1), raise_towards(&rises[i + padding], 1));
}

struct LogSum {
    std::uint64_t bits = 0;
    std::uint32_t positive = 0;

    // A float's bits are nearly its logarithm.
    [[nodiscard]] float geometric_mean() const {
        return std::bit_cast<float>(static_cast<std::uint32_t>(bits / std::max(positive, 1U)));
    }
};

// Of the higher of each two neighbours. A tone's skirt may fill every other half bin, and must count as level.
[[gnu::always_inline]] inline LogSum log_sum(std::span<const float> powers) {
    LogSum sum;
    for (std::size_t i = 0; i < powers.size() / 2; ++i) {
        const auto bits_of = [&](std::size_t k) {
            return std::bit_cast<std::uint32_t>(powers[k] >= 0 ? powers[k] : 0.0F);
        };
        const std::uint32_t bits = std::max(bits_of(2 * i), bits_of(2 * i + 1));
        const std::uint32_t counts = bits - 1 < 0x7F7FFFFFU ? 1U : 0U; // above 0, and finite
        sum.bits += bits * counts;
        sum.positive += counts;
    }
    return sum;
}

// The logarithm of the mean of the powers that are not far above it.
OZMA_VECTORIZED float block_level(const PowerRule& rule, std::span<const float> powers) {
    constexpr int rounds = 3;
    const LogSum lower = log_sum(powers.first(powers.size() / 2));
    const LogSum upper = log_sum(powers.subspan(powers.size() / 2));
    float level = rule.first_guess * LogSum{lower.bits + upper.bits, lower.positive + upper.positive}.geometric_mean();
    // The upper end of a slope must not be taken for a signal.
    float tilt = 1;
    if (rule.follows_edges && lower.positive > 0 && upper.positive > 0) {
        const auto [low, high] = std::minmax({lower.geometric_mean(), upper.geometric_mean()});
        tilt += 1.5F * std::clamp(high / low - 1 - 6 * rule.error, 0.0F, 100.0F);
    }
    float kept = 0;
    for (int round = 0; round < rounds; ++round) {
        const float scale = 1 / (std::max(level, least_live_level) * tilt * (rule.lost_above - rule.kept_below));
        const float top = rule.lost_above / (rule.lost_above - rule.kept_below);
        const auto [count, sum] = sums_of<2>(
            powers, [=](const EightFloats& values, std::array<EightFloats, 2>& terms) __attribute__((always_inline)) {
                const EightFloats share = top - values * scale;
                terms[0] = share > 0 ? (share < 1 ? share : EightFloats{} + 1) : EightFloats{};
                terms[1] = share > 0 ? terms[0] * values : EightFloats{};
            });
        level = count > 0 ? sum / count * rule.kept_to_all : 0;
        kept = count;
    }
    if (rule.follows_edges && (8 * kept < static_cast<float>(powers.size()) || level < least_live_level))
        return no_data;
    return std::log(std::max(level, least_live_level / 16));
}

std::vector<float> nodes_of(std::span<const Estimate> middles, std::array<float, 2> ends) {
    std::vector<float> nodes(middles.size() + 2, ends[1]);
    nodes.front() = ends[0];
    std::ranges::transform(middles, nodes.begin() + 1, &Estimate::value);
    return nodes;
}

// The scatter about the level, and 0 where there is none.
void fill_scatter(std::span<const float> residuals, std::span<const ClippedMoments> raw, const BlockRule& rule,
                  float expected, std::span<float> scatter) {
    std::vector<Estimate> logs;
    for (std::size_t i = 0; i < raw.size(); ++i)
        logs.push_back(log_scatter(raw[i].scatter > 0 ? clipped_moments(rule.block(residuals, i)) : raw[i], rule));
    const std::vector<Estimate> smooth = smooth_blocks(logs, rule);
    std::vector<Estimate> middles;
    for (std::size_t i = 0; i < smooth.size(); ++i) {
        // Beside a step in scatter, the higher side holds.
        Estimate own = smooth[i];
        for (const std::size_t other : {i - std::min<std::size_t>(i, 1), std::min(i + 1, smooth.size() - 1)})
            if (smooth[other].value > own.value + 4 * logs[i].error)
                own = smooth[other];
        const float usual = expected > 0 ? std::log(expected) : own.value;
        middles.push_back({std::isnan(own.value) ? 0 : std::exp(usual + own.belief(usual) * (own.value - usual))});
    }
    join_nodes(nodes_of(middles, {middles.front().value, middles.back().value}), rule, scatter);
    for (std::size_t i = 0; i < raw.size(); ++i)
        if (raw[i].scatter == 0)
            std::ranges::fill(rule.block(scatter, i), 0);
    for (std::size_t i = 0; i < scatter.size(); ++i)
        scatter[i] = std::isfinite(residuals[i]) ? scatter[i] : 0;
}

} // namespace

LocalNoise measure_noise(std::span<const float> values, const BlockRule& rule, float expected_scatter) {
    LocalNoise noise{std::vector<float>(values.size()), std::vector<float>(values.size())};
    std::vector<ClippedMoments> moments;
    std::vector<Estimate> means;
    for (std::size_t i = 0; i < rule.count(values.size()); ++i) {
        const ClippedMoments& own = moments.emplace_back(clipped_moments(rule.block(values, i)));
        means.push_back(own.scatter > 0 ? Estimate{own.mean, own.scatter * std::sqrt(rule.correlation / own.count)}
                                        : Estimate{no_data, 0});
    }
    means = smooth_blocks(means, rule);
    if (std::isnan(means.front().value))
        return noise;
    const std::vector<float> nodes = nodes_of(means, continued(means));
    join_nodes(nodes, rule, noise.level);
    for (std::size_t i = 1; i + 1 < means.size(); ++i)
        if (const float scatter = std::max(moments[i - 1].scatter, moments[i + 1].scatter);
            may_be_step(middles_of(nodes), i, rule, scatter))
            fit_step(ramp_of(values, i, rule, 2), means[i - 1].value, means[i + 1].value, scatter, false,
                     ramp_of(std::span(noise.level), i, rule, 2));

    std::vector<float> residuals(values.size());
    std::ranges::transform(values, noise.level, residuals.begin(), std::minus{});
    fill_scatter(residuals, moments, rule, expected_scatter, noise.scatter);
    return noise;
}

PowerRule::PowerRule(const BlockRule& its_blocks, double gamma_shape, bool it_follows_edges)
    : blocks(its_blocks), follows_edges(it_follows_edges), scatter(static_cast<float>(1 / std::sqrt(gamma_shape))),
      error(scatter * std::sqrt(blocks.correlation / static_cast<float>(blocks.size))),
      first_guess(static_cast<float>(1.06 * (1 + 0.3 / gamma_shape))),
      kept_below(static_cast<float>(gamma_quantile(gamma_shape, 1 - 1e-3))),
      lost_above(static_cast<float>(gamma_quantile(gamma_shape, 1 - 1e-6))) {
    // Weighting a gamma distribution by its own values gives that of the next shape, with a mean of 1 + 1 / shape.
    const auto kept_share = [&](double shape, double mean) {
        return (lost_above - mean * clamped_gamma_mean(shape, kept_below / mean, lost_above / mean)) /
               (to_double(lost_above) - kept_below);
    };
    kept_to_all = static_cast<float>(kept_share(gamma_shape, 1) / kept_share(gamma_shape + 1, 1 + 1 / gamma_shape));
}

std::vector<float> level_nodes(std::span<const float> block_logs, const PowerRule& rule) {
    std::vector<Estimate> logs(block_logs.size());
    std::ranges::transform(block_logs, logs.begin(), [&](float log) { return Estimate{log, rule.error}; });
    logs = smooth_blocks(logs, rule.blocks, true);
    if (std::isnan(logs.front().value))
        return std::vector<float>(logs.size() + 2);
    if (!rule.follows_edges)
        raise_at_steps(logs, rule.error);
    std::array ends{logs.front().value, logs.back().value};
    if (rule.follows_edges) // a band that rises towards its end is continued, but one that falls may well flatten out
        std::ranges::transform(ends, continued(logs), ends.begin(), std::ranges::max);
    std::vector<float> nodes = nodes_of(logs, ends);
    for (float& node : nodes)
        node = std::exp(node);
    return nodes;
}

std::vector<std::size_t> ramps_on_edges(std::span<const float> nodes, const PowerRule& rule) {
    const std::span<const float> middles = middles_of(nodes);
    std::vector<std::size_t> ramps;
    bool follows_step = false;
    for (std::size_t ramp = 1; ramp < middles.size() && rule.follows_edges; ++ramp) {
        const bool leads_to_step = may_be_step(middles, ramp, rule);
        if (std::exchange(follows_step, leads_to_step) || leads_to_step || top_if_steep(middles, ramp, rule))
            ramps.push_back(ramp);
    }
    return ramps;
}

void fill_edges(std::span<const float> powers, std::span<const float> nodes, const PowerRule& rule,
                std::span<const std::size_t> ramps, std::span<float> level) {
    const std::span<const float> middles = middles_of(nodes);
    for (const std::size_t ramp : ramps)
        fill_straight(ramp_of(level, ramp, rule.blocks), nodes[ramp], nodes[ramp + 1]);
    for (const std::size_t i : ramps)
        if (may_be_step(middles, i, rule))
            fit_step(ramp_of(powers, i, rule.blocks, 2), middles[i - 1], middles[i + 1],
                     scatter_beside(middles, i, rule), true, ramp_of(level, i, rule.blocks, 2));
    for (const std::size_t ramp : ramps)
        if (const std::optional<float> top = top_if_steep(middles, ramp, rule))
            raise_on_edge(powers, ramp, *top, rule, level);
}

std::vector<float> measure_level(std::span<const float> powers, const PowerRule& rule, std::span<float> level) {
    std::vector<float> logs(rule.blocks.count(powers.size()));
    for (std::size_t i = 0; i < logs.size(); ++i)
        logs[i] = block_level(rule, rule.blocks.block(powers, i));
    std::vector<float> nodes = level_nodes(logs, rule);
    join_nodes(nodes, rule.blocks, level);
    fill_edges(powers, nodes, rule, ramps_on_edges(nodes, rule), level);
    return nodes;
}

std::vector<float> loudness_weights(std::span<const float> loudness, std::size_t reach, float error) {
    constexpr float least_error = 0.02F; // gains wander by this much anyway, and weighting for that gains nothing
    constexpr std::size_t most_neighbours = 31; // on each side; beyond that, they are spread over the reach
    const std::size_t count = std::min(reach, most_neighbours);
    const auto is_live = [](float value) { return value > 0 && std::isfinite(value); };
    std::vector<float> weights(loudness.size());
    const float least_ratio = std::exp(3 * std::max(error, least_error)); // that is believed at all
    std::vector<float> near;
    if (reach >= loudness.size()) // all have the same neighbours
        std::ranges::copy_if(loudness, std::back_inserter(near), is_live);
    const float common = near.empty() ? 0 : value_at_rank(near, near.size() / 2);
    const auto median_near = [&](std::size_t i) {
        near.assign(1, loudness[i]);
        for (std::size_t j = 1; j <= count; ++j)
            for (const std::size_t other : {i - j * reach / count, i + j * reach / count}) // wraps round below 0
                if (other < loudness.size() && loudness[other] > 0)
                    near.push_back(loudness[other]);
        return value_at_rank(near, near.size() / 2);
    };
    for (std::size_t i = 0; i < loudness.size(); ++i) {
        if (!is_live(loudness[i]))
            continue;
        weights[i] = 1;
        if (const float ratio = loudness[i] / (common > 0 ? common : median_near(i)); ratio > least_ratio) {
            const Estimate excess{std::log(ratio), std::max(error, least_error)};
            weights[i] = std::exp(-2 * excess.belief(0) * excess.value);
        }
    }
    return weights;
}

} // namespace ozma
