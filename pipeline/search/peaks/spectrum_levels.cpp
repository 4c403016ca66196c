// A level is the product of a gain, which the whole spectrum shares, and a shape across the band. Each is first
// measured over enough spectra to be precise, and then corrected in those spectra that differ significantly from that.
// For the shape, those are all the spectra between two of its changes.
#include "pipeline/search/peaks/spectrum_levels.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/search/peaks/stretches.hpp"
#include "pipeline/stages/noise/local_noise.hpp"

#include <numbers>
#include <utility>

namespace ozma::peaks {
namespace {

constexpr float wanted_level_error = 0.03F; // of a value's scatter: spectra are pooled until it is reached
constexpr float many_trials = 1.3F;         // widens each error, since thousands of levels are tested
// As an error, so that a spectrum under 1.8 times the usual level keeps its weight. If that is added noise, a lower
// weight would gain a line 5% at most, and if it is gain, the line would lose as much.
constexpr float harmless_loudness = 0.2F;
constexpr float dead_level = 1e-12F;

std::size_t spectra_to_pool(float error, float wanted) {
    constexpr std::size_t most = 64;
    return std::clamp<std::size_t>(whole_up(std::pow(error / wanted, 2)), 1, most);
}

// The median of the positive values, or 0.
float live_median(std::vector<float> values) {
    std::erase_if(values, [](float value) { return !(value > 0); });
    return values.empty() ? 0 : median(values);
}

// Both give 1 where the divisor is 0.
OZMA_VECTORIZED void divide_columns(std::span<float> table, std::span<const float> divisors) {
    for (; !table.empty(); table = table.subspan(divisors.size()))
        for (std::size_t i = 0; i < divisors.size(); ++i) {
            const float quotient = table[i] / divisors[i];
            table[i] = divisors[i] > 0 ? quotient : 1;
        }
}

OZMA_VECTORIZED void divide_rows(std::span<float> table, std::span<const float> divisors) {
    const std::size_t width = table.size() / divisors.size();
    for (std::size_t row = 0; row < divisors.size(); ++row)
        if (const float divisor = divisors[row]; divisor > 0)
            for (float& value : table.subspan(row * width, width))
                value /= divisor;
        else
            std::ranges::fill(table.subspan(row * width, width), 1);
}

// `ratios` are a spectrum's amplitudes over those expected. Makes them the factors to correct its levels by, which are
// all 1 unless some stretch departs by several times `error`. Returns whether one does. `usual` is the factor of a part
// that is at the tile's usual level.
bool to_corrections(const BandParts& parts, std::span<float> ratios, float error, float usual, bool are_pooled) {
    const float harmless = std::exp(1.5F * error); // three errors of the level
    const auto [low, high] =
        parts.may_have_median_beyond(ratios, harmless) ? parts.range_of_medians(ratios) : std::pair(1.0F, 1.0F);
    const float belief = Estimate{2 * std::max(-std::log(std::max(low, dead_level)), std::log(high)), error}.belief(0);
    if (!(belief > 0)) {
        std::ranges::fill(ratios, 1);
        return false;
    }
    std::vector<Estimate> logs;
    for (const float ratio : ratios)
        logs.push_back({2 * std::log(std::max(ratio, dead_level)), error});
    // Near an end the window is not centred, so the band is mirrored there.
    const std::vector<Estimate> inner = logs;
    logs.insert(logs.begin(), inner.rend() - BandParts::reach - 1, inner.rend() - 1);
    logs.insert(logs.end(), inner.rbegin() + 1, inner.rbegin() + BandParts::reach + 1);
    logs = smooth_blocks(logs, {.reach = BandParts::reach});
    // However few parts inside a dip are at the level of those outside it, they are no signal.
    std::array<float, BandParts::most> own{};
    std::ranges::copy(ratios, own.begin());
    const float unchanged = std::max({std::pow(median(own), 2.0F), std::min(high * high, usual), dead_level});
    for (std::size_t part = 0; part < ratios.size(); ++part) {
        own.at(part) = inner[part].value;
        ratios[part] = logs[part + BandParts::reach].value;
        const Estimate capped{std::max(std::min(own.at(part), std::log(unchanged)), ratios[part]),
                              error / parts.median_gain()};
        // Some of the part's bins may lie outside the dip, unless it is a spike that lifts the part.
        const bool has_edge = are_pooled || part == 0 || part + 1 == ratios.size();
        ratios[part] += capped.belief(ratios[part]) * ((has_edge ? std::log(unchanged) : capped.value) - ratios[part]);
    }
    BandParts::restore_edges(ratios, own);
    for (float& ratio : ratios)
        ratio = std::exp(belief * ratio);
    return true;
}

// Raises the smooth `levels` of the parts that have changed to what was measured there, but only as far as the noise
// has been at some time, which is `highest`: more is a signal. Returns the parts' weights.
// Beside an edge a part will be given the higher level. Its bins beyond the edge would then leave a notch in the sums,
// so it has no weight.
std::vector<float> follow_edges(std::span<float> levels, std::span<const float> amplitudes,
                                std::span<const float> highest, float error) {
    const std::vector<float> smooth(levels.begin(), levels.end());
    const auto has_changed = [&](std::size_t part) { return part < smooth.size() && smooth[part] != 1; };
    std::vector<float> own = smooth;
    for (std::size_t part = 0; part < levels.size(); ++part) {
        const Estimate excess{2 * std::log(amplitudes[part]) - std::log(smooth[part]), error};
        if (has_changed(part) || (excess.value < 0 && (has_changed(part - 1) || has_changed(part + 1))))
            own[part] = std::min(own[part] * std::exp(excess.belief(0) * excess.value), highest[part]);
        levels[part] = std::max(levels[part], own[part]);
    }
    std::vector<float> steps; // a tilt or a ripple has them everywhere, and is no edge
    for (std::size_t part = 1; part < levels.size(); ++part)
        steps.push_back(std::abs(std::log(levels[part] / levels[part - 1])));
    const float step_error = std::max(error, median(steps));
    std::vector<float> weights(levels.begin(), levels.end());
    BandParts::err_high(weights);
    for (std::size_t part = 0; part < levels.size(); ++part)
        weights[part] = 1 - Estimate{std::log(weights[part] / own[part]), step_error}.belief(0);
    return weights;
}

// The share of the gains' variance about the `lasting` ones that is no `error` of measurement. It is 0 unless the gain
// clearly changes from one spectrum to the next.
float true_share(std::span<const float> gains, std::span<const float> lasting, float error) {
    std::vector<float> distances;
    for (std::size_t i = 0; i < gains.size(); ++i)
        distances.push_back(std::abs(std::log(std::max(gains[i], dead_level) / std::max(lasting[i], dead_level))));
    const float spread = median(distances) / static_cast<float>(median_distance_sigmas) / error;
    const Estimate excess{std::max(spread - 1, 0.0F), 0.05F + 1.2F / std::sqrt(static_cast<float>(gains.size()))};
    return excess.belief(0) * (1 - 1 / std::max(spread * spread, 1.0F));
}

} // namespace

// The shape of a stretch of spectra, over that of the tile's plainest stretch.
struct SpectrumLevels::LastingShape {
    IndexRange spectra;
    float error;                   // of one part's level
    std::vector<float> amplitudes; // [part], as measured
    std::vector<float> levels;     // [part]: 1 in most
    std::vector<float> weights{};  // [part]: 0 where an edge lies inside it, so that no one level suits its bins
};

SpectrumLevels::SpectrumLevels(const PeakRules& rules, std::vector<float> amplitudes)
    : rules_(rules), parts_(rules.bins), spectra_(amplitudes.size() / parts_.count()),
      least_error_(wanted_level_error / static_cast<float>(std::sqrt(rules.gamma_shape))),
      levels_(std::move(amplitudes)), weights_(levels_.size(), 1), margins_(spectra_, 1) {
    std::vector<float> gains = take_out_gains();
    const float error = 2 * std::max(parts_.amplitude_error(rules), measured_error()); // of a part's level
    const float gain_error = error * std::min(1.0F, 1.25F / std::sqrt(static_cast<float>(parts_.count())));
    const std::vector<LastingShape> lasting =
        parts_.are_told_apart() ? take_out_lasting_shapes(gains, error) : std::vector<LastingShape>();
    keep_significant_gains(gains, gain_error);
    if (parts_.are_told_apart())
        keep_significant_shapes(gains, lasting, error * parts_.median_gain());
    else
        std::ranges::fill(levels_, 1);
    weigh(gains, lasting, gain_error);
}

std::vector<float> SpectrumLevels::column(std::size_t part, IndexRange spectra, std::size_t enough) const {
    std::vector<float> values;
    // The steps are uneven, so that no switching period can match them.
    const std::size_t step = std::max<std::size_t>(spectra.size() / enough, 1);
    for (std::size_t i = 0; i < spectra.size() / step; ++i)
        values.push_back(of(levels_, spectra.first + i * step + i * i / 3 % step)[part]);
    return values;
}

// As in Tukey's median polish. Leaves the amplitudes near 1, and returns each spectrum's power over the usual one.
std::vector<float> SpectrumLevels::take_out_gains() {
    const auto level_parts = [&] {
        std::vector<float> usual;
        for (std::size_t part = 0; part < parts_.count(); ++part)
            bandpass_[part] *= usual.emplace_back(live_median(column(part, {0, spectra_}, 256)));
        divide_columns(levels_, usual);
    };
    level_parts();
    std::vector<float> gains = parts_.middle_means(levels_);
    divide_rows(levels_, gains);
    for (float& gain : gains)
        gain *= gain;
    level_parts();
    std::vector<float> sorted = gains;
    const float usual = value_at_rank(sorted, spectra_ / 2);
    for (float& gain : gains)
        gain = usual > 0 ? std::min(gain / usual, 1 / (dead_level * dead_level)) : 1;
    return gains;
}

// Of one amplitude, from the differences between neighbouring parts. Coarse values and a steep band both add to it.
float SpectrumLevels::measured_error() const {
    constexpr std::size_t enough = 1024;
    std::vector<float> differences;
    for (std::size_t i = 1; i < levels_.size(); i += levels_.size() / enough | 1)
        if (i % parts_.count() > 0)
            differences.push_back(std::abs(levels_[i] - levels_[i - 1]));
    return differences.empty() ? 0
                               : static_cast<float>(median(differences) / median_distance_sigmas / std::numbers::sqrt2);
}

// The level then scatters as a mean of 1 / error^2 powers does, which raises the threshold of the F distribution.
void SpectrumLevels::add_margin(std::size_t spectrum, float error) {
    const auto rise = static_cast<float>(7 + 3 * std::sqrt(rules_.gamma_shape)) * error * error;
    margins_[spectrum] = std::max(margins_[spectrum], 1 + std::max(rise, 1e-6F));
}

void SpectrumLevels::keep_significant_gains(std::vector<float>& gains, float error) {
    const std::size_t pooled = spectra_to_pool(error, least_error_);
    const float lasting_error = error / std::sqrt(static_cast<float>(std::min(pooled, spectra_)));
    lasting_.assign(spectra_, 1);
    if (pooled > 1 && spectra_ >= 16) {
        const BlockRule blocks{.size = std::clamp<std::size_t>(pooled, 4, spectra_ / 4), .reach = 1};
        measure_level(gains, PowerRule(blocks, 1 / (error * error), true), lasting_);
        const float usual = live_median(lasting_);
        for (std::size_t spectrum = 0; spectrum < spectra_ && usual > 0; ++spectrum) {
            gains[spectrum] /= usual;
            lasting_[spectrum] /= usual;
        }
    }
    const float wandering = true_share(gains, lasting_, std::max(error, least_error_));
    for (std::size_t spectrum = 0; spectrum < spectra_; ++spectrum) {
        float log = 0;
        const auto correct = [&](float level, float its_error, float least_belief) {
            const Estimate own{std::log(std::max(level, dead_level)), std::max(many_trials * its_error, least_error_)};
            if (const float belief = std::max(own.belief(log), least_belief); belief > 0) {
                const float before = std::exchange(log, log + belief * (own.value - log));
                add_margin(spectrum, own.belief(before) > 0 ? its_error : std::sqrt(belief) * its_error);
            }
            return std::exp(log);
        };
        lasting_[spectrum] = correct(lasting_[spectrum], lasting_error, 0);
        // A few powers fall far below their level more often than they rise far above it.
        const float skew = gains[spectrum] < lasting_[spectrum] ? 1 + 2 * error : 1;
        const float measured = std::exchange(gains[spectrum], correct(gains[spectrum], skew * error, wandering));
        // What is not taken for a gain may yet be part of a shape.
        const float rest = std::sqrt(std::max(measured, dead_level) / gains[spectrum]);
        for (float& amplitude : of(levels_, spectrum))
            amplitude *= rest;
    }
}

// A dip drags its spectra's gains down with it, so those are measured again without it.
std::vector<SpectrumLevels::LastingShape> SpectrumLevels::take_out_lasting_shapes(std::vector<float>& gains,
                                                                                  float error) {
    const std::vector<IndexRange> stretches = stretches_of_one_shape(levels_, error, least_error_);
    const auto medians_in = [&](IndexRange spectra) {
        std::vector<float> medians;
        for (std::size_t part = 0; part < parts_.count(); ++part) {
            std::vector<float> values = column(part, spectra, spectra.size());
            medians.push_back(median(values));
        }
        return medians;
    };
    const auto gain_in = [&](IndexRange spectra) {
        return live_median({&gains[spectra.first], gains.data() + spectra.end});
    };
    if (stretches.size() == 1)
        return {};
    const IndexRange plainest = plainest_stretch(stretches, [&](IndexRange spectra) {
        std::vector<float> band = medians_in(spectra);
        std::ranges::transform(band, bandpass_, band.begin(), std::multiplies{});
        return band;
    });
    const std::vector<float> usual = medians_in(plainest);
    const float usual_gain = gain_in(plainest);

    std::vector<LastingShape> shapes;
    std::vector<float> highest(parts_.count(), 1);
    for (const IndexRange spectra : stretches) {
        if (spectra.size() <= 2 || spectra.first == plainest.first)
            continue;
        std::vector<float> measured = medians_in(spectra);
        for (std::size_t part = 0; part < measured.size(); ++part)
            measured[part] = usual[part] > 0 ? std::max(measured[part] / usual[part], 1e-6F) : 1;
        const float both = 1 / static_cast<float>(spectra.size()) + 1 / static_cast<float>(plainest.size());
        LastingShape shape{spectra, 1.25F * error * std::sqrt(both), measured, measured};
        const float smooth_error = std::max(many_trials * shape.error * parts_.median_gain(), least_error_);
        if (!to_corrections(parts_, shape.levels, smooth_error, usual_gain / std::max(gain_in(spectra), dead_level),
                            true))
            continue;
        const float common = live_median(shape.levels); // is left to the gains
        for (std::size_t part = 0; part < measured.size(); ++part) {
            const Estimate own{std::log(shape.levels[part] / common), smooth_error};
            shape.levels[part] = std::exp(own.belief(0) * own.value);
            shape.amplitudes[part] /= std::sqrt(common);
            highest[part] = std::max(highest[part], shape.levels[part]);
        }
        shapes.push_back(std::move(shape));
    }
    BandParts::err_high(highest);
    for (LastingShape& shape : shapes) {
        shape.weights = follow_edges(shape.levels, shape.amplitudes, highest, std::max(shape.error, least_error_));
        for (std::size_t spectrum = shape.spectra.first; spectrum < shape.spectra.end; ++spectrum)
            std::ranges::transform(of(levels_, spectrum), shape.amplitudes, of(levels_, spectrum).begin(),
                                   std::divides{});
    }
    for (std::size_t spectrum = 0; spectrum < spectra_; ++spectrum)
        for (float& amplitude : of(levels_, spectrum))
            amplitude *= std::sqrt(gains[spectrum]);
    gains = take_out_gains();
    return shapes;
}

void SpectrumLevels::keep_significant_shapes(std::span<const float> gains, std::span<const LastingShape> lasting,
                                             float error) {
    for (std::size_t spectrum = 0; spectrum < spectra_; ++spectrum)
        if (to_corrections(parts_, of(levels_, spectrum), std::max(many_trials * (1 + error) * error, least_error_),
                           1 / gains[spectrum], false))
            add_margin(spectrum, error);
    for (const LastingShape& shape : lasting)
        for (std::size_t spectrum = shape.spectra.first; spectrum < shape.spectra.end; ++spectrum) {
            const std::span<float> own = of(levels_, spectrum);
            std::ranges::transform(own, shape.levels, own.begin(), std::multiplies{});
            add_margin(spectrum, shape.error * parts_.median_gain());
        }
}

// So far `levels_` holds the shapes. Where a level errs high, the spectrum counts for less than its weight says.
void SpectrumLevels::weigh(std::span<const float> gains, std::span<const LastingShape> lasting, float error) {
    if (lasting.empty() && std::ranges::all_of(margins_, [](float margin) { return margin == 1; })) {
        total_weights_ = worth_ = std::vector(parts_.count(), static_cast<float>(spectra_));
        return;
    }
    const std::size_t reach = std::max<std::size_t>(spectra_ / 8, 2);
    const auto weights_for = [&](std::span<const float> loudness) {
        const auto [low, high] = std::ranges::minmax(loudness);
        return high > std::exp(3 * harmless_loudness) * low
                   ? loudness_weights(loudness, reach, std::max(error, harmless_loudness))
                   : std::vector<float>(spectra_, 1);
    };
    const std::vector<float> by_gain = weights_for(gains);
    for (std::size_t spectrum = 0; spectrum < spectra_; ++spectrum)
        if (!is_usual(spectrum)) {
            const std::span<float> levels = of(levels_, spectrum);
            const std::span<float> shares = of(weights_, spectrum);
            std::ranges::copy(levels, shares.begin());
            BandParts::err_high(levels);
            for (std::size_t part = 0; part < levels.size(); ++part) {
                shares[part] /= levels[part];
                levels[part] = std::max(levels[part] * gains[spectrum], dead_level);
            }
        }
    std::vector<float> loudness(spectra_);
    for (std::size_t part = 0; part < parts_.count(); ++part) {
        for (std::size_t spectrum = 0; spectrum < spectra_; ++spectrum)
            loudness[spectrum] = of(levels_, spectrum)[part];
        std::vector<float> own = std::ranges::equal(loudness, gains) ? by_gain : weights_for(loudness);
        for (const LastingShape& shape : lasting)
            for (float& weight : std::span(own).subspan(shape.spectra.first, shape.spectra.size()))
                weight *= shape.weights[part];
        double total = 0;
        double sum = 0;
        double squares = 0;
        for (std::size_t spectrum = 0; spectrum < spectra_; ++spectrum) {
            // A usual spectrum among quiet ones is not loud.
            const float weight = is_usual(spectrum) ? 1 : (loudness[spectrum] > 2 * dead_level ? own[spectrum] : 0);
            const double share = weight * std::exchange(of(weights_, spectrum)[part], weight);
            total += weight;
            sum += share;
            squares += share * share;
        }
        total_weights_.push_back(static_cast<float>(total));
        worth_.push_back(squares > 0 ? static_cast<float>(sum * sum / squares) : 0);
    }
}

std::vector<float> SpectrumLevels::spike_levels(std::size_t spectrum, const StrongestPeak& peak) const {
    std::vector<float> own(levels(spectrum).begin(), levels(spectrum).end());
    const double bins = to_double(rules_.bins);
    // Neither loud noise nor a steady signal adds a skirt, and the shorter a burst is, the more it leaks.
    const std::size_t home = parts_.part_of(peak.bin);
    const double over_own = peak.over_level / own[home];
    const double over_steady = peak.over_mean / std::ranges::min(own) / 2;
    const double tone_share = std::min(over_own, over_steady) > 1 ? 1 - 1 / over_own : 0;
    const double brevity = over_own > 4 ? std::max(to_double(peak.width) / rules_.bins_per_value / 2, 1.0) : 1;
    for (std::size_t part = 0; part < own.size(); ++part) {
        // The bins that set a level are those of a median: a part's neighbours, or else the whole band.
        const IndexRange own_bins = parts_.bins_of(part);
        const double apart = std::abs(to_double(own_bins.first + own_bins.end) / 2 - to_double(peak.bin));
        const double distance =
            parts_.are_told_apart() ? std::max(std::min(apart, bins - apart) - bins / 16, bins / 20) : bins / 5;
        const auto skirt = static_cast<float>(
            tone_share * peak.over_noise *
            std::pow(brevity * tone_leak(distance, rules_.complex ? bins : 2 * bins, rules_.bins_per_value), 2));
        own[part] = std::max((own[part] - skirt) * margins_[spectrum], std::min(own[part], lasting_[spectrum]));
    }
    return own;
}

float SpectrumLevels::least_spike_level(std::size_t spectrum) const {
    return is_usual(spectrum) ? 1 : std::min(std::ranges::min(levels(spectrum)), lasting_[spectrum]);
}

} // namespace ozma::peaks
