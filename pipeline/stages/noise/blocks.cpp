#include "pipeline/stages/noise/blocks.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/statistics.hpp"

namespace ozma {
namespace {

constexpr std::size_t widest_window = 17;

using Sample = std::array<float, 16>;

// The upper median of the first `count` values; the others are infinite. Counting ranks has no branch to mispredict.
[[gnu::always_inline]] inline float middle_value(const Sample& values, std::size_t count) {
    constexpr float lowest = std::numeric_limits<float>::lowest();
    EightFloats best = EightFloats{} + lowest;
    for (const std::size_t first : {0U, 8U}) {
        EightFloats some;
        std::memcpy(&some, &values[first], sizeof(some));
        decltype(some < best) ranks{};
        for (const float other : values)
            ranks -= other < some; // true is -1
        best = ((ranks <= static_cast<int>(count / 2)) & (some > best)) ? some : best;
    }
    return std::max({best[0], best[1], best[2], best[3], best[4], best[5], best[6], best[7]});
}

// The median of a window's values, once they are moved along a slope to the place of the one at `index`.
float median_at(std::span<const float> window, std::size_t index, float slope) {
    std::array<float, widest_window> moved{};
    for (std::size_t j = 0; j < window.size(); ++j)
        moved[j] = window[j] - slope * (static_cast<float>(j) - static_cast<float>(index));
    return short_median(std::span(moved).first(window.size()));
}

// The median of the differences between neighbours. That errs too much to be carried along a long window, so there it
// is refined by least squares, over the values that lie near its line.
float slope_of(std::span<const float> window, float error) {
    std::array<float, widest_window> differences{};
    for (std::size_t j = 0; j + 1 < window.size(); ++j)
        differences[j] = window[j + 1] - window[j];
    float slope = short_median(std::span(differences).first(window.size() - 1));
    for (int round = 0; round < 2 && window.size() > 5; ++round) {
        const float start = median_at(window, 0, slope);
        float count = 0;
        float places = 0;
        float squares = 0;
        float misses = 0;
        float products = 0;
        for (std::size_t j = 0; j < window.size(); ++j) {
            const auto place = static_cast<float>(j);
            const float miss = window[j] - start - slope * place;
            const float share = 1 - Estimate{miss, 1.3F * error}.belief(0);
            count += share;
            places += share * place;
            squares += share * place * place;
            misses += share * miss;
            products += share * place * miss;
        }
        slope += (count * products - places * misses) / (count * squares - places * places + 1);
    }
    return slope;
}

// The median of a window that is centred on block `i`. Near an end the window cannot be, so the block keeps its
// own value if that lies between the window's median and the continuation of the window's slope (Tukey's end rule).
float running_median(std::span<const float> values, std::size_t i, std::size_t reach, float error) {
    const std::size_t size = std::min({2 * reach + 1, values.size(), widest_window});
    const std::size_t first = std::min(i - std::min(i, size / 2), values.size() - size);
    const std::span<const float> window = values.subspan(first, size);
    const float level = median_at(window, i - first, 0);
    if (2 * (i - first) + 1 == size)
        return level;
    const float continued = median_at(window, i - first, slope_of(window, error));
    const float kept = std::clamp(values[i], std::min(level, continued), std::max(level, continued));
    return kept + Estimate{values[i], error}.belief(kept) * (continued - kept); // a signal says nothing of the level
}

// The medians of the windows that are centred on their blocks, eight at a time. Returns the end of those that it did.
OZMA_VECTORIZED std::size_t centred_medians(std::span<const float> values, std::size_t reach,
                                            std::span<float> medians) {
    constexpr std::size_t run = 8;
    std::size_t first = reach;
    for (; first + run + reach <= values.size(); first += run) {
        std::array<EightFloats, widest_window / 2 + 1>
            lowest; // NOLINT(cppcoreguidelines-pro-type-member-init): in order
        for (std::size_t next = 0; next <= 2 * reach; ++next) {
            EightFloats higher;
            std::memcpy(&higher, &values[first - reach + next], sizeof(higher));
            for (std::size_t i = 0; i < std::min(next, reach + 1); ++i) {
                const EightFloats lower = lowest[i] < higher ? lowest[i] : higher;
                higher = lowest[i] > higher ? lowest[i] : higher;
                lowest[i] = lower;
            }
            if (next <= reach)
                lowest[next] = higher;
        }
        std::memcpy(&medians[first], &lowest[reach], sizeof(EightFloats));
    }
    return first;
}

// Moves each median to a parabola through the blocks around it (a Savitzky-Golay filter), if the medians follow one.
// `kept` is the blocks' own values, clamped near their medians.
OZMA_VECTORIZED void fit_parabolas(std::span<const float> medians, std::span<const float> kept,
                                   std::span<const float> errors, std::size_t half, std::span<Estimate> results) {
    // On smooth noise the medians scatter by about half of a block's error, so their misfit is about 0.25.
    constexpr float smooth_misfit = 0.4F;
    constexpr float bent_misfit = 0.7F;
    constexpr float furthest_errors = 1.4F;
    constexpr std::size_t run = 8;
    const auto size = static_cast<float>(2 * half + 1);
    const float mean_square = (size * size - 1) / 12; // of the offsets from the middle
    const float bend_squares = size * (size * size - 1) * (size * size - 4) / 180;
    for (std::size_t next = half; next + half < medians.size() && medians.size() >= 2 * half + run; next += run) {
        const std::size_t first = std::min(next, medians.size() - half - run);
        EightFloats middle;
        std::memcpy(&middle, &medians[first], sizeof(middle));
        EightFloats sum{};
        EightFloats slope{};
        EightFloats bend{};
        EightFloats squares{};
        EightFloats fit{};
        for (std::size_t j = 0; j <= 2 * half; ++j) {
            const float offset = static_cast<float>(j) - static_cast<float>(half);
            const float shape = offset * offset - mean_square;
            EightFloats median;
            EightFloats own;
            std::memcpy(&median, &medians[first - half + j], sizeof(median));
            std::memcpy(&own, &kept[first - half + j], sizeof(own));
            median -= middle;
            sum += median;
            slope += median * offset;
            bend += median * shape;
            squares += median * median;
            fit += (own - middle) * (1 / size - mean_square * shape / bend_squares);
        }
        const EightFloats misfit =
            (squares - sum * sum / size - slope * slope / (size * mean_square) - bend * bend / bend_squares) / size;
        for (std::size_t k = next - first; k < run; ++k) {
            const float error = errors[first + k];
            const float share =
                std::clamp((bent_misfit - misfit[k] / std::max(error * error, 1e-37F)) / (bent_misfit - smooth_misfit),
                           0.0F, 1.0F);
            Estimate& result = results[first + k];
            result.value += share * std::clamp<float>(fit[k], -furthest_errors * error, furthest_errors * error);
            result.error += share * (1.5F * error / std::sqrt(size) - result.error);
        }
    }
}

// As fill_straight(), for the logarithms. Each value follows from the eighth before it, so that eight are made at once.
OZMA_VECTORIZED void fill_exponential(std::span<float> values, float from, float to) {
    constexpr std::size_t lanes = 8;
    const double half_step = std::pow(double{to} / from, 0.5 / static_cast<double>(values.size()));
    double factor = 1;
    for (float& value : values.first(std::min(lanes, values.size()))) {
        value = static_cast<float>(from * half_step * factor);
        factor *= half_step * half_step;
    }
    for (std::size_t i = lanes; i < values.size(); ++i)
        values[i] = values[i - lanes] * static_cast<float>(factor);
}

} // namespace

OZMA_VECTORIZED void fill_straight(std::span<float> values, float from, float to) {
    const float step = (to - from) / static_cast<float>(values.size());
    float* __restrict const out = values.data();
    for (std::int32_t i = 0; i < static_cast<std::int32_t>(values.size()); ++i)
        out[i] = from + step * (static_cast<float>(i) + 0.5F);
}

void join_nodes(std::span<const float> nodes, const BlockRule& rule, std::span<float> line, Ramp shape) {
    const auto fill = shape == Ramp::straight ? fill_straight : fill_exponential;
    for (std::size_t ramp = 0, first = 0; ramp + 1 < nodes.size(); ++ramp) {
        const std::size_t end = rule.ramp_first(ramp + 1, line.size());
        fill(line.subspan(first, end - first), nodes[ramp], nodes[ramp + 1]);
        first = end;
    }
}

OZMA_VECTORIZED ClippedMoments clipped_moments(std::span<const float> block) {
    constexpr float clip = 4; // this far out, a Gaussian loses only 0.05% of its standard deviation
    constexpr int rounds = 2;
    constexpr std::size_t fewest = 4;
    // The first guess comes from the medians of a sample. Its places are uneven, so that no period can match them.
    Sample sample{};
    sample.fill(std::numeric_limits<float>::infinity());
    std::size_t sampled = 0;
    const std::size_t places = std::min(block.size(), sample.size());
    for (std::size_t i = 0; i < places; ++i) {
        const std::size_t place = ((i << 8) + (i * i * 97 & 255)) * std::max(block.size(), sample.size()) >> 12;
        if (const float value = block[place]; std::isfinite(value))
            sample[sampled++] = value;
    }
    if (sampled < fewest)
        return {};
    ClippedMoments moments{.mean = middle_value(sample, sampled)};
    for (float& value : sample)
        value = std::abs(value - moments.mean);
    // A median of so few errs by a third, and a limit that is too low costs more than one that is too high.
    float limit = 1.2F * clip * middle_value(sample, sampled) / static_cast<float>(median_distance_sigmas);
    if (!(limit > 0)) // most values are the same, as those of few bits may be
        limit = 1e18F;

    for (int round = 0; round < rounds; ++round) {
        const auto [count, sum, squares] = sums_of<3>(
            block, [&](const EightFloats& values, std::array<EightFloats, 3>& terms) __attribute__((always_inline)) {
                const EightFloats distance = values - moments.mean;
                const auto is_near = distance * distance <= limit * limit;
                terms[0] = is_near ? EightFloats{} + 1 : EightFloats{};
                terms[1] = is_near ? distance : EightFloats{};
                terms[2] = terms[1] * terms[1];
            });
        const float variance = count >= fewest ? (squares - sum * sum / count) / (count - 1) : 0;
        if (!(variance > 0 && std::isfinite(variance)))
            break;
        moments = {moments.mean + sum / count, std::sqrt(variance), count};
        limit = clip * moments.scatter;
    }
    return moments;
}

Estimate log_scatter(const ClippedMoments& moments, const BlockRule& rule) {
    if (moments.scatter == 0)
        return {std::numeric_limits<float>::quiet_NaN(), 0};
    // With n degrees of freedom, the logarithm's mean is low by 1 / 2n and its median by 1 / 3n.
    const float freedom = std::max(moments.count / rule.correlation - 1, 1.0F);
    return {std::log(moments.scatter) + 0.4F / freedom, 1 / std::sqrt(2 * freedom)};
}

std::vector<Estimate> smooth_blocks(std::span<const Estimate> blocks, const BlockRule& rule, bool trusts_dips) {
    std::vector<std::size_t> places(blocks.size()); // of the blocks with data, which are treated as neighbours
    std::vector<float> own(blocks.size());
    std::vector<float> errors(blocks.size());
    std::size_t count = 0;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
        places[count] = i;
        own[count] = blocks[i].value;
        errors[count] = blocks[i].error;
        count += std::isnan(blocks[i].value) ? 0U : 1U;
    }
    places.resize(count);
    own.resize(count);
    if (own.empty())
        return {blocks.begin(), blocks.end()};

    const auto window = static_cast<float>(std::min(2 * rule.reach + 1, own.size()));
    const float median_gain = std::min(1.0F, 1.22F / std::sqrt(window));
    std::vector<float> medians(own.size());
    std::vector<Estimate> live(own.size());
    const std::size_t centred_end = centred_medians(own, std::min(rule.reach, widest_window / 2), medians);
    for (std::size_t i = 0; i < own.size(); ++i) {
        if (i < rule.reach || i >= centred_end)
            medians[i] = running_median(own, i, rule.reach, errors[i]);
        if (trusts_dips && own[i] < medians[i] - 2 * errors[i]) // a lesser one is not believed
            medians[i] += Estimate{own[i], errors[i]}.belief(medians[i]) * (own[i] - medians[i]);
        const bool is_centred = i >= rule.reach && i + rule.reach < own.size();
        live[i] = {medians[i], errors[i] * (is_centred ? median_gain : 1)};
    }
    if (rule.smoothing > 0) {
        for (std::size_t i = 0; i < own.size(); ++i)
            own[i] = std::clamp(own[i], medians[i] - 2 * errors[i], medians[i] + 2 * errors[i]);
        fit_parabolas(medians, own, errors, rule.smoothing, live);
    }
    if (live.size() == blocks.size())
        return live;

    std::vector<Estimate> all(blocks.size());
    for (std::size_t i = 0, next = 0; i < all.size(); ++i) { // each takes the nearest block with data
        next += next + 1 < places.size() && 2 * i > places[next] + places[next + 1] ? 1U : 0U;
        all[i] = live[next];
    }
    return all;
}

// Floats hold the sum of one piece well enough.
OZMA_VECTORIZED SumUpTo sum_up_to(std::span<const float> values, float most) {
    constexpr std::size_t piece = 1024;
    const auto terms_of = [&](const EightFloats& some, std::array<EightFloats, 2>& terms)
        __attribute__((always_inline)) {
        terms[0] = some <= most ? some : EightFloats{};
        terms[1] = some <= most ? EightFloats{} + 1 : EightFloats{};
    };
    SumUpTo all;
    for (std::size_t first = 0; first < values.size(); first += piece) {
        const auto [total, count] = sums_of<2>(values.subspan(first, std::min(piece, values.size() - first)), terms_of);
        all = {all.total + total, all.count + count};
    }
    return all;
}

} // namespace ozma
