#include "pipeline/stages/noise/even_scatter.hpp"

#include "pipeline/core/statistics.hpp"
#include "pipeline/stream/part.hpp"

#include <bit>

namespace ozma {
namespace {

constexpr float least_log_change = 0.012F; // as an error: the file's own estimate is no better than three of these
constexpr float least_log_scatter = -1.4F; // data four times as quiet as the rest are hardly noise

// Of those that have data.
Estimate median_estimate(std::span<const Estimate> estimates) {
    std::array<float, ContrastRule::most_pooled_frames> values{};
    std::size_t count = 0;
    float errors = 0;
    for (const Estimate& estimate : estimates)
        if (!std::isnan(estimate.value) && count < values.size()) {
            values[count++] = estimate.value;
            errors += estimate.error;
        }
    if (count == 0)
        return estimates.front();
    const std::span<float> some = std::span(values).first(count);
    const auto size = static_cast<float>(count);
    return {count <= 17 ? short_median(some) : median(some), 1.25F * errors / size / std::sqrt(size)};
}

// Whether a running median over the blocks can be significant below. That takes half of a window at nearly two errors,
// or at an end of the band, where the window is not centred, one block far out.
bool may_be_significant(std::span<const Estimate> blocks, const BlockRule& rule) {
    const auto beyond = [&](float errors) {
        return static_cast<std::size_t>(std::ranges::count_if(
            blocks, [=](const Estimate& own) { return errors * (own.value - errors * own.error) > 0; }));
    };
    return rule.smoothing > 0 || beyond(3) > 0 || beyond(-3) > 0 || beyond(1.7F) > rule.reach ||
           beyond(-2.6F) > rule.reach;
}

// Adds to each block's `logs` what `own` differs from it by, where that is significant. A file has very many blocks, so
// the bar is raised to four errors; and to six for a lower scatter, since believing that by chance makes false signals.
void add_significant(std::vector<Estimate> own, const BlockRule& rule, bool as_one, std::vector<float>& logs) {
    for (std::size_t i = 0; i < own.size(); ++i)
        own[i].value -= logs[i];
    if (!as_one && !may_be_significant(own, rule))
        return;
    const std::vector<Estimate> smooth =
        as_one ? std::vector(own.size(), median_estimate(own)) : smooth_blocks(own, rule);
    for (std::size_t i = 0; i < own.size() && !std::isnan(smooth[i].value); ++i) {
        // Signals only add to the scatter, so a block that shows none of a rise has none.
        const float most = std::isnan(own[i].value) ? smooth[i].value : std::max(own[i].value + 3 * own[i].error, 0.0F);
        const Estimate change{std::min(smooth[i].value, most),
                              std::max((smooth[i].value > 0 ? 1.33F : 2) * smooth[i].error, least_log_change)};
        logs[i] += change.value * change.belief(0);
    }
}

// Each block's median over some spectra.
std::vector<Estimate> median_over_time(const std::vector<std::vector<Estimate>>& spectra) {
    std::vector<Estimate> medians;
    std::vector<Estimate> own(spectra.size());
    for (std::size_t i = 0; i < spectra.front().size(); ++i) {
        std::ranges::transform(spectra, own.begin(),
                               [&](const std::vector<Estimate>& spectrum) { return spectrum[i]; });
        medians.push_back(median_estimate(own));
    }
    return medians;
}

// Beside a step in scatter, the higher side holds.
std::vector<float> weights_of(std::span<const float> logs) {
    constexpr float step = 0.15F;
    std::vector<float> weights;
    for (std::size_t i = 0; i < logs.size(); ++i) {
        const float beside = std::max(logs[i - std::min<std::size_t>(i, 1)], logs[std::min(i + 1, logs.size() - 1)]);
        weights.push_back(std::exp(-2 * std::max(beside > logs[i] + step ? beside : logs[i], least_log_scatter)));
    }
    return weights;
}

// Enters the weights of the frames that do not scatter as usual throughout, and lists those frames.
std::vector<std::uint32_t> weigh_frames(Block& block, std::span<const std::uint32_t> frames,
                                        std::span<const ClippedMoments> moments, const ContrastRule& rule) {
    const std::size_t stride = ContrastRule::stride(frames.size());
    const auto pooled_frames = static_cast<float>(fft::divide_up(frames.size(), stride));
    const auto log_expected = static_cast<float>(-std::log(2 * rule.gamma_shape + 1) / 2); // of a beta distribution
    // [block]: the logarithm of the scatter over the expected one.
    const auto logs_of = [&](std::size_t index) {
        const float from_pattern =
            pooled_frames > 2 ? std::log1p((index % stride == 0 ? -1 : 1) / pooled_frames) / 2 : 0;
        std::vector<Estimate> logs(rule.count());
        for (std::size_t i = 0; i < logs.size(); ++i) {
            logs[i] = log_scatter(moments[index * logs.size() + i], rule.blocks);
            logs[i].value -= log_expected + from_pattern;
        }
        return logs;
    };

    // Some spectra together give the band's lasting scatter, and each spectrum is then compared with that.
    std::vector<std::vector<Estimate>> pooled;
    for (std::size_t i = 0; i < frames.size(); i += stride)
        pooled.push_back(logs_of(i));
    std::vector<float> lasting(rule.count());
    add_significant(median_over_time(pooled), rule.blocks, false, lasting);

    std::vector<std::uint32_t> uneven;
    for (std::size_t i = 0; i < frames.size(); ++i) {
        std::vector<float> logs = lasting;
        add_significant(i % stride == 0 ? std::move(pooled[i / stride]) : logs_of(i), rule.blocks, rule.is_narrow(),
                        logs);
        if (std::ranges::any_of(logs, [](float log) { return log != 0; }))
            block.weights[uneven.emplace_back(frames[i])] = weights_of(logs);
    }
    return uneven;
}

IndexRange bins_of_part(std::size_t part, std::size_t parts, std::size_t bins) {
    return {part * bins / parts, (part + 1) * bins / parts};
}

// The stretches of a spectrum that give the level wherever its weights are not 1.
std::vector<IndexRange> stretches_to_level(std::span<const float> weights, std::size_t bins, const BlockRule& rule) {
    const std::size_t margin = (rule.smoothing + 2 * rule.reach + 10) * rule.size; // beyond which no value bears on it
    std::vector<IndexRange> stretches;
    for (std::size_t part = 0; part < weights.size(); ++part)
        if (weights[part] != 1) {
            const IndexRange own = bins_of_part(part, weights.size(), bins);
            stretches.push_back({(own.first - std::min(own.first, margin)) / rule.size * rule.size,
                                 std::min(fft::round_up(own.end + margin, rule.size), bins)});
        }
    return joined(std::move(stretches));
}

} // namespace

std::optional<Evening> plan_evening(Block& block, std::span<const std::uint32_t> frames,
                                    std::span<const ClippedMoments> moments, std::size_t bins,
                                    const StoredNoise& noise) {
    const BlockRule blocks{.size = std::clamp<std::size_t>(std::bit_floor(bins) / 16, 16, 64),
                           .reach = 3,
                           .smoothing = bins >= 4096 ? 16U : 0U,
                           .correlation = static_cast<float>(noise.bins_per_value)};
    std::vector<Evening::Stretch> stretches;
    float least_weight = 1;
    for (const std::uint32_t frame : weigh_frames(block, frames, moments, {bins, noise})) {
        least_weight = std::min(least_weight, std::ranges::min(block.weights[frame]));
        for (const IndexRange stretch : stretches_to_level(block.weights[frame], bins, blocks))
            stretches.push_back({frame, stretch, block.weights[frame]});
    }
    if (stretches.empty())
        return std::nullopt;
    return Evening{bins, {blocks, std::max(noise.gamma_shape * least_weight, 0.5), true}, std::move(stretches)};
}

void even_stretch(const Evening& evening, const Evening::Stretch& stretch, std::span<float> values) {
    const std::span<const float> weights = stretch.weights;
    const auto [first, end] = stretch.bins;
    std::vector<float> level(values.size());
    measure_level(values, evening.rule, level);
    for (std::size_t part = first * weights.size() / evening.bins; part < weights.size(); ++part) {
        const IndexRange own = bins_of_part(part, weights.size(), evening.bins);
        if (own.end > end)
            break;
        const float factor = std::sqrt(weights[part]);
        for (std::size_t k = own.first - first; k < own.end - first && factor != 1 && own.first >= first; ++k)
            values[k] = std::max(level[k] + factor * (values[k] - level[k]), 0.0F);
    }
}

void even_scatter(const Evening& evening, SampleBuffer& buffer) {
    const std::vector<Evening::Stretch>& all = evening.stretches;
    const std::size_t first_byte = (all.front().frame * evening.bins + all.front().bins.first) * sizeof(float);
    const std::size_t bytes = (all.back().frame * evening.bins + all.back().bins.end) * sizeof(float) - first_byte;
    auto* const spectra = reinterpret_cast<float*>(buffer.on_host_with(first_byte, bytes).data());
    for (const Evening::Stretch& own : all)
        even_stretch(evening, own, {spectra + own.frame * evening.bins + own.bins.first, own.bins.size()});
    buffer.send_changes(first_byte, bytes);
}

} // namespace ozma
