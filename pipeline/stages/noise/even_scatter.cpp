// The scatter is measured on contrasts, (a - b) / (a + b) for pairs of nearby bins. They need no level, so no bandpass,
// gain or broad signal adds to them. Each pair's mean over time is subtracted, since a fixed pattern is not noise.
#include "pipeline/stages/noise/even_scatter.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/noise/local_noise.hpp"

#include <bit>

namespace ozma {
namespace {

constexpr std::size_t pair_distance = 3; // beyond a window's correlation; odd, so that no bin is in two pairs
constexpr std::size_t fewest_pairs = 112;
// In a narrower spectrum than this, one broad signal could pass for a part of the band.
constexpr std::size_t fewest_divided_bins = 1024;
constexpr float signal_scatters = 12; // which noise of four times the usual scatter seldom reaches
constexpr std::size_t most_pooled_frames = 63;
constexpr float least_log_change = 0.012F; // as an error: the file's own estimate is no better than three of these
constexpr float least_log_scatter = -1.4F; // data four times as quiet as the rest are hardly noise

OZMA_VECTORIZED void take_contrasts(const float* __restrict values, std::span<const float> pattern,
                                    float* __restrict contrasts) {
    for (std::size_t i = 0; i < pattern.size(); ++i)
        contrasts[i] =
            (values[2 * i] - values[2 * i + pair_distance]) / (values[2 * i] + values[2 * i + pair_distance]) -
            pattern[i];
}

class ScatterMeter {
public:
    ScatterMeter(Block& block, std::size_t bins, const StoredNoise& noise)
        : block_(block), bins_(bins), pattern_((bins - pair_distance + 1) / 2), contrasts_(pattern_.size()),
          log_expected_(static_cast<float>(-std::log(2 * noise.gamma_shape + 1) / 2)) { // of a beta distribution
        rule_.size = std::clamp<std::size_t>(std::bit_floor(pattern_.size() / 8), 16, 128);
        rule_.reach = 3;
        rule_.smoothing = rule_.count(pattern_.size()) >= 64 ? 16 : 0;
        rule_.correlation = static_cast<float>(std::sqrt(noise.bins_per_value));
        if (bins < fewest_divided_bins)
            signal_rule_.emplace(BlockRule{.size = 32, .reach = 6}, noise.gamma_shape, false);
    }

    [[nodiscard]] const BlockRule& rule() const { return rule_; }
    [[nodiscard]] std::span<float> spectrum(std::uint32_t frame) const {
        return {reinterpret_cast<float*>(block_.buffer.on_host().data()) + frame * bins_, bins_};
    }

    void learn_pattern(std::span<const std::uint32_t> frames) {
        std::vector<float> sums(pattern_.size());
        std::vector<float> counts(pattern_.size());
        for (const std::uint32_t frame : frames) {
            contrast(frame, true);
            for (std::size_t i = 0; i < sums.size(); ++i) {
                sums[i] += std::isnan(contrasts_[i]) ? 0 : contrasts_[i];
                counts[i] += std::isnan(contrasts_[i]) ? 0.0F : 1.0F;
            }
        }
        for (std::size_t i = 0; i < sums.size(); ++i)
            pattern_[i] = counts[i] > 2 ? sums[i] / counts[i] : 0;
        pattern_frames_ = static_cast<float>(frames.size());
    }

    // [block]: the logarithm of the scatter over the expected one.
    std::vector<Estimate> measure(std::uint32_t frame, bool is_in_pattern) {
        contrast(frame, is_in_pattern);
        const float from_pattern = pattern_frames_ > 2 ? std::log1p((is_in_pattern ? -1 : 1) / pattern_frames_) / 2 : 0;
        std::vector<Estimate> logs(rule_.count(contrasts_.size()));
        for (std::size_t i = 0; i < logs.size(); ++i) {
            logs[i] = log_scatter(clipped_moments(rule_.block(std::span(contrasts_), i)), rule_);
            logs[i].value -= log_expected_ + from_pattern;
        }
        return logs;
    }

private:
    void contrast(std::uint32_t frame, bool without_signals) {
        take_contrasts(spectrum(frame).data(), pattern_, contrasts_.data());
        for (std::size_t i = 0; i < contrasts_.size() && !block_.is_blank.empty(); ++i)
            if (block_.is_blank[frame * bins_ + 2 * i] || block_.is_blank[frame * bins_ + 2 * i + pair_distance])
                contrasts_[i] = std::numeric_limits<float>::quiet_NaN();
        if (!without_signals || !signal_rule_)
            return;
        const std::span<const float> values = spectrum(frame);
        std::vector<float> level(bins_);
        measure_level(values, *signal_rule_, level);
        const auto is_signal = [&](std::size_t k) {
            return values[k] > level[k] * (1 + signal_scatters * signal_rule_->scatter);
        };
        for (std::size_t i = 0; i < contrasts_.size(); ++i)
            if (is_signal(2 * i) || is_signal(2 * i + pair_distance))
                contrasts_[i] = std::numeric_limits<float>::quiet_NaN();
    }

    Block& block_;
    std::size_t bins_;
    BlockRule rule_;
    std::optional<PowerRule> signal_rule_; // in a narrow spectrum, a signal's flanks would add to too many blocks
    std::vector<float> pattern_;           // [pair]
    std::vector<float> contrasts_;
    float pattern_frames_ = 0;
    float log_expected_;
};

// Of those that have data.
Estimate median_estimate(std::span<const Estimate> estimates) {
    std::array<float, most_pooled_frames> values{};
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

// Adds to each block's `logs` what `own` differs from it by, where that is significant. A file has very many blocks, so
// the bar is raised to four errors; and to six for a lower scatter, since believing that by chance makes false signals.
void add_significant(std::vector<Estimate> own, const BlockRule& rule, bool as_one, std::vector<float>& logs) {
    for (std::size_t i = 0; i < own.size(); ++i)
        own[i].value -= logs[i];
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

} // namespace

void even_scatter(Block& block, const LoadedLane& lane, std::size_t bins, const StoredNoise& noise) {
    if (bins < 2 * fewest_pairs + pair_distance || lane.frames.empty())
        return;
    // Some spectra together give the band's lasting scatter, and each spectrum is then compared with that.
    const std::size_t stride = (lane.frames.size() - 1) / most_pooled_frames + 1;
    std::vector<std::uint32_t> pooled_frames;
    for (std::size_t i = 0; i < lane.frames.size(); i += stride)
        pooled_frames.push_back(lane.frames[i]);
    ScatterMeter meter(block, bins, noise);
    meter.learn_pattern(pooled_frames);
    std::vector<std::vector<Estimate>> pooled;
    for (const std::uint32_t frame : pooled_frames)
        pooled.push_back(meter.measure(frame, true));
    std::vector<float> lasting(pooled.front().size());
    add_significant(median_over_time(pooled), meter.rule(), false, lasting);

    std::vector<std::uint32_t> uneven;
    float least_weight = 1;
    for (std::size_t i = 0; i < lane.frames.size(); ++i) {
        std::vector<float> logs = lasting;
        add_significant(i % stride == 0 ? pooled[i / stride] : meter.measure(lane.frames[i], false), meter.rule(),
                        bins < fewest_divided_bins, logs);
        if (std::ranges::any_of(logs, [](float log) { return log != 0; })) {
            uneven.push_back(lane.frames[i]);
            least_weight = std::min(least_weight, std::ranges::min(block.weights[lane.frames[i]] = weights_of(logs)));
        }
    }
    if (uneven.empty())
        return;

    const PowerRule rule({.size = std::clamp<std::size_t>(std::bit_floor(bins) / 16, 16, 64),
                          .reach = 3,
                          .smoothing = bins >= 4096 ? 16U : 0U,
                          .correlation = static_cast<float>(noise.bins_per_value)},
                         std::max(noise.gamma_shape * least_weight, 0.5), true);
    std::vector<float> level(bins);
    for (const std::uint32_t frame : uneven) {
        const std::span<float> values = meter.spectrum(frame);
        const std::vector<float>& weights = block.weights[frame];
        measure_level(values, rule, level);
        for (std::size_t part = 0; part < weights.size(); ++part) {
            const float factor = std::sqrt(weights[part]);
            for (std::size_t k = part * bins / weights.size(); k < (part + 1) * bins / weights.size() && factor != 1;
                 ++k)
                values[k] = std::max(level[k] + factor * (values[k] - level[k]), 0.0F);
        }
    }
}

} // namespace ozma
