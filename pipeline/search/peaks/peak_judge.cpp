#include "pipeline/search/peaks/peak_judge.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/search/peaks/profile.hpp"

#include <algorithm>
#include <numbers>

namespace ozma::peaks {
namespace {

constexpr double log_chance_of_raised_side = -8;
constexpr float lifted_baseline = 2.5;
constexpr float rim_share = 0.55F; // of a peak's height

// stands_out() looks at the bins from gap + 1 to 4 gap on each side.
constexpr std::size_t nearest_gaps = 2; // these are tried even beside a stronger bin, which a median ignores
constexpr std::size_t surroundings_gap = 32;

// How many times its sides a bin must be. Over a wide gap, the band's own ripple could pass for a weak signal.
double least_ratio(std::size_t gap, std::size_t bins) {
    return gap < std::clamp<std::size_t>(bins / 1024, 2 * nearest_gaps, surroundings_gap) ? 1 : 2;
}

OZMA_VECTORIZED std::uint32_t count_ratios_over(std::span<const float> powers, const float* __restrict levels,
                                                float ratio) {
    std::uint32_t count = 0;
    for (std::size_t k = 0; k < powers.size(); ++k)
        count += powers[k] > ratio * levels[k] ? 1U : 0U;
    return count;
}

} // namespace

// A tone that fills a fraction f of a frame of N samples leaks at most 1 / (f N sin(pi d / N)) to a distance of d bins.
double tone_leak(double distance, double fft_size, double bins_per_value) {
    constexpr double scale = 2.3; // 1 / f for half a frame, and the loss of a tone between two bins
    const double gap = (std::min(distance, fft_size - distance) - 0.5) / bins_per_value;
    return gap > 0 ? std::min(scale / (fft_size * std::sin(std::numbers::pi * gap / fft_size)), 1.0) : 1;
}

bool SpectrumView::is_local_maximum(std::size_t bin) const {
    const std::size_t last = power.size() - 1;
    const bool above_left = bin > 0 ? power[bin] > power[bin - 1] : !circular || power[bin] > power[last];
    const bool above_right = bin < last ? power[bin] >= power[bin + 1] : !circular || power[bin] >= power[0];
    return above_left && above_right;
}

std::size_t SpectrumView::count_over(IndexRange bins, float ratio) const {
    return count_ratios_over(power.subspan(bins.first, bins.size()), level.data() + bins.first, ratio);
}

PeakJudge::PeakJudge(SpectrumView spectrum, Noise noise, double log_chance)
    : spectrum_(spectrum), noise_(noise), log_chance_(log_chance), by_median_(noise.gamma_shape),
      median_of_noise_(gamma_quantile(noise.gamma_shape, 0.5)) {}

std::optional<std::size_t> PeakJudge::neighbour(std::size_t bin, std::ptrdiff_t offset, bool wrap) const {
    const std::size_t bins = spectrum_.power.size();
    const std::size_t other = bin + static_cast<std::size_t>(offset);
    if (other < bins)
        return other;
    return wrap ? std::optional((other + bins) % bins) : std::nullopt;
}

double PeakJudge::level_shape(std::size_t bins) const {
    return by_median_.level_shape(std::max(1.0, to_double(bins) / spectrum_.bins_per_value));
}

bool PeakJudge::has_quiet_sides(std::size_t bin) const {
    // The baseline follows a step, but not the skirt of a signal that has lifted it.
    const std::span<const float> level = spectrum_.level;
    const auto highest_at = [&](std::size_t blocks) {
        const std::size_t distance = blocks * spectrum_.block_bins;
        return std::max(level[bin - std::min(bin, distance)], level[std::min(bin + distance, level.size() - 1)]);
    };
    if (std::max(level[bin], highest_at(1)) > lifted_baseline * highest_at(4))
        return false;

    // On the rim of a lower step, the next bins are nearly as high as this one.
    for (const std::ptrdiff_t direction : {-1, 1}) {
        const auto share_at = [&](std::ptrdiff_t distance) {
            const auto other = neighbour(bin, direction * distance, false);
            return other ? (spectrum_.power[*other] - level[bin]) / (spectrum_.power[bin] - level[bin]) : 0;
        };
        if (share_at(1) > rim_share / 2 && share_at(2) + share_at(3) > 2 * rim_share)
            return false;
    }

    const std::size_t bins = spectrum_.power.size();
    for (std::size_t width = 3; width < quiet_reach && width <= bins / 2; width *= 4)
        if (is_raised({bin - std::min(bin, width + 1), bin - std::min<std::size_t>(bin, 1)}) ||
            is_raised({std::min(bin + 2, bins), std::min(bin + 2 + width, bins)}))
            return false;
    return true;
}

// A median that is within 2.5 standard deviations of the level is far from that, and counting shows it sooner.
bool PeakJudge::is_raised(IndexRange side) const {
    const std::span<const float> powers = spectrum_.power.subspan(side.first, side.size());
    const std::span<const float> levels = spectrum_.level.subspan(side.first, side.size());
    const double shape = level_shape(side.size());
    const auto harmless = static_cast<float>((1 + 2.5 / std::sqrt(shape)) * median_of_noise_);
    if (powers.empty() || 2 * spectrum_.count_over(side, harmless) < powers.size())
        return false;
    std::vector<float> ratios(powers.size());
    std::ranges::transform(powers, levels, ratios.begin(), std::divides{});
    return log_chance(by_median_.level(ratios), {shape, noise_.level_shape}) < log_chance_of_raised_side;
}

bool PeakJudge::is_strongest_within(std::size_t bin, std::size_t reach) const {
    for (std::ptrdiff_t distance = 1; distance <= static_cast<std::ptrdiff_t>(reach); ++distance)
        for (const std::ptrdiff_t offset : {-distance, distance})
            if (const auto other = neighbour(bin, offset, spectrum_.circular);
                other && spectrum_.power[*other] > spectrum_.power[bin])
                return false;
    return true;
}

double PeakJudge::log_chance_over_sides(std::size_t bin, std::size_t gap) const {
    double level = 0;
    std::size_t level_bins = 0;
    std::vector<float> side;
    for (const std::ptrdiff_t direction : {-1, 1}) {
        side.clear();
        for (std::size_t distance = gap + 1; distance <= side_reach * gap; ++distance)
            if (const auto other =
                    neighbour(bin, direction * static_cast<std::ptrdiff_t>(distance), spectrum_.circular))
                side.push_back(spectrum_.power[*other]);
        if (const double side_level = side.empty() ? 0 : by_median_.level(side); side_level >= level && !side.empty()) {
            level = side_level;
            level_bins = side.size();
        }
    }
    const double ratio = spectrum_.power[bin] / std::max(level, 1e-30 * spectrum_.power[bin]);
    if (level_bins == 0 || ratio < least_ratio(gap, spectrum_.power.size()))
        return 0;
    return log_chance(ratio, {noise_.gamma_shape, level_shape(level_bins)});
}

bool PeakJudge::stands_out(std::size_t bin, std::size_t widest_gap) const {
    const std::size_t last_gap = std::min(widest_gap, spectrum_.power.size() / (2 * side_reach));
    double best = 0;
    for (std::size_t gap = 1; gap <= last_gap; gap *= 2) {
        if (gap > nearest_gaps && !is_strongest_within(bin, side_reach * gap))
            break;
        best = std::min(best, log_chance_over_sides(bin, gap));
        if (best < log_chance_)
            return true;
    }
    // Beside a stronger peak there are too few bins for a full test. If the bin is significant against its wider
    // surroundings, it is one of only a few trials, and half the log chance is enough.
    return best < log_chance_ / 2 && surroundings_gap <= last_gap &&
           log_chance_over_sides(bin, surroundings_gap) < log_chance_;
}

bool PeakJudge::is_gap_between_notches(IndexRange bins, double top, std::size_t top_bins, double foot) const {
    constexpr double log_chance_of_dip = -6;
    constexpr double deep_notch = 0.75;
    constexpr double rim_ratio = 1.02; // the band itself may differ so much across a notch
    const std::size_t all = spectrum_.power.size();
    const double top_shape = noise_.gamma_shape * std::max(1.0, to_double(top_bins) / spectrum_.bins_per_value);
    std::vector<float> values;
    // The median of some bins on one side, if it is significantly above the foot and the top is not above it.
    const auto band_at = [&](bool upward, std::size_t distance, std::size_t count) -> std::optional<double> {
        const auto side = spectrum_.power.subspan(upward ? bins.end + distance : bins.first - distance - count, count);
        if (are_mostly_within(side, foot * median_of_noise_ * (1 + 2 / std::sqrt(noise_.level_shape))))
            return std::nullopt;
        values.assign(side.begin(), side.end());
        const double level = by_median_.level(values);
        return log_chance(level / foot, {level_shape(count), noise_.level_shape}) < log_chance_of_dip &&
                       log_chance(top / level, {top_shape, level_shape(count)}) > log_chance_
                   ? std::optional(level)
                   : std::nullopt;
    };
    const std::size_t stretch = std::max<std::size_t>(bins.size(), 3);
    // At an end of the band there is one notch, of any width, and only the height can tell.
    const bool is_at_end = bins.size() < all / 8 && (bins.first == 0 || bins.end == all);
    const std::size_t longest = std::max(is_at_end ? all : all / 8, 8 * stretch);
    bool has_narrow_notch = false;
    bool is_as_high = true;
    for (const bool upward : {false, true}) {
        const std::size_t room = upward ? all - bins.end : bins.first;
        if (is_at_end && room == 0)
            continue;
        bool is_narrow = false;
        for (std::size_t distance = 1; distance <= 4 * stretch && distance + stretch <= room; distance += stretch / 2)
            is_narrow = is_narrow || band_at(upward, distance, stretch);
        // Long stretches are not lifted by other lines, but an end of the band may leave no room for one.
        std::optional<double> band;
        for (std::size_t count = 2 * stretch; !band && 2 * count <= room && count <= longest; count *= 2)
            band = band_at(upward, count, count);
        if (!band && !(is_narrow && room < 8 * stretch))
            return false;
        has_narrow_notch = has_narrow_notch || is_narrow;
        is_as_high =
            is_as_high && band && foot < deep_notch * *band && *band < top * (rim_ratio + 4 / std::sqrt(top_shape));
    }
    return (has_narrow_notch && !is_at_end) || is_as_high;
}

// A burst of noise keeps all of 16 bins under such a skirt in one spectrum of 10^8.
bool PeakJudge::is_lone_tone(std::size_t bin, std::span<const float> usual) const {
    const std::size_t bins = spectrum_.power.size();
    if (bins > most_lone_tone_bins || !is_strongest_within(bin, spectrum_.circular ? bins / 2 : bins))
        return false;
    const double size = to_double(spectrum_.circular ? bins : 2 * bins);
    const auto leak = [&](double distance) { return tone_leak(distance, size, spectrum_.bins_per_value); };
    double rest = 0;
    double count = 0;
    for (std::size_t k = 0; k < bins; ++k) {
        // Real samples also have the tone's mirror image.
        const double skirt =
            leak(std::abs(to_double(k) - to_double(bin))) + (spectrum_.circular ? 0 : leak(to_double(k + bin)));
        if (skirt >= 1)
            continue;
        const double amplitude = std::sqrt(spectrum_.power[k]) - skirt * std::sqrt(spectrum_.power[bin]);
        rest += std::pow(std::max(amplitude, 0.0), 2) / (spectrum_.level[k] * std::max(usual[k], 1.0F));
        ++count;
    }
    return rest <= count + std::sqrt(count / noise_.gamma_shape);
}

} // namespace ozma::peaks
