#include "pipeline/search/peaks/spike_limits.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/search/peaks/band_parts.hpp"
#include "pipeline/search/peaks/profile.hpp"
#include "pipeline/stages/noise/local_noise.hpp"

#include <algorithm>
#include <limits>

namespace ozma::peaks {
namespace {

// How many times its bin's mean a spike must be. A steady tone almost never reaches six times its mean. In a short tile
// one spike makes much of that mean, so the margin is smaller. Values that sum many powers scatter less, so their
// margin is the noise's threshold, lowered for the uncertainty of the mean.
float steady_margin(std::size_t tile_spectra, double gamma_shape, double threshold) {
    const double of_noise = threshold / (1 + 1.5 / std::sqrt(gamma_shape * to_double(tile_spectra)));
    return static_cast<float>(std::min({6.0, to_double(tile_spectra) / 3, gamma_shape > 1 ? of_noise : 6}));
}

// The fraction of the noise level that stays in the sums when a crossing is subtracted. Subtracting all of it would
// leave a hole many standard deviations deep, if a value sums many powers.
float kept_noise_fraction(double gamma_shape) {
    return static_cast<float>(std::max(0.0, 1 - 1 / gamma_shape));
}

// A tone that fills only a fraction of the frame has broad sidelobes, under 0.13 (width / distance)^2 of its power.
bool is_sidelobe(const SpikeCrossing& peak, const SpikeCrossing& strongest, const PeakRules& rules) {
    const std::size_t apart = std::max(peak.bin, strongest.bin) - std::min(peak.bin, strongest.bin);
    const double distance = to_double(rules.complex ? std::min(apart, rules.bins - apart) : apart);
    return peak.width > 2 && peak.power < 0.4 * strongest.power * std::pow(to_double(strongest.width) / distance, 2);
}

} // namespace

SpikeLimits::SpikeLimits(const PeakRules& rules, std::span<const float> sums, std::size_t spectra,
                         std::size_t tile_spectra, std::span<const float> scatter)
    : rules_(rules), spectra_(static_cast<float>(spectra)), scatter_(scatter), noise_{0, 0}, weights_(sums.size()),
      steadiness_(rules.bins) {
    const std::size_t bins = rules.bins;
    for (std::size_t first = 0; first < sums.size(); first += bins) {
        const Baseline& baseline = baselines_.emplace_back(
            sums.subspan(first, bins), to_double(spectra) * rules.gamma_shape, rules.bins_per_value);
        if (baseline.silent())
            continue;
        live_polarizations_ += 1;
        noise_ = {noise_.gamma_shape + rules.gamma_shape, noise_.level_shape + baseline.level_shape()};
        const std::span<const float> level = baseline.level();
        for (std::size_t k = 0; k < bins; ++k) {
            weights_[first + k] = 1 / level[k];
            steadiness_[k] += sums[first + k] * weights_[first + k];
        }
    }
    limit_ = noise_.gamma_shape > 0 && rules.spike_log_chance
                 ? static_cast<float>(live_polarizations_ * threshold(*rules.spike_log_chance, noise_))
                 : std::numeric_limits<float>::max();

    const float margin = steady_margin(tile_spectra, rules.gamma_shape, limit_ / live_polarizations_) / limit_;
    if (bins <= PeakJudge::most_lone_tone_bins)
        for (const float sum : steadiness_)
            means_.push_back(sum / static_cast<float>(live_polarizations_));
    for (float& factor : steadiness_)
        factor = std::max(1.0F, factor * margin);
    for (std::size_t k = 0; k < scatter.size(); ++k)
        steadiness_[k] *= (1 + scatter[k] * (limit_ - 1)) / limit_;
    if (!rules.complex) // bin 0 is then real, and its power's tail is twice as long
        steadiness_[0] = std::max(steadiness_[0], 2.0F);
    for (std::size_t first = 0; first < sums.size(); first += bins)
        for (std::size_t k = 0; k < bins; ++k)
            weights_[first + k] *= spectra_ / steadiness_[k];
}

bool SpikeLimits::relax(std::span<const float> sums, const Excess& excess) {
    const std::size_t bins = rules_.bins;
    std::vector<std::size_t> raised; // bins that crossed a limit which their mean had raised
    for (std::size_t k = 0; k < excess.spectra.size(); ++k)
        if (excess.spectra[k] > 0 && steadiness_[k] > 1)
            raised.push_back(k);
    if (raised.empty())
        return false;

    std::vector<float> rest(weights_.size());
    std::ranges::transform(sums, excess.power, rest.begin(),
                           [](float sum, float part) { return std::max(0.0F, sum - part); });
    SpikeLimits relaxed(rules_, rest, static_cast<std::size_t>(spectra_), static_cast<std::size_t>(spectra_), scatter_);

    constexpr float notable_rise = 1.1F;
    const auto powers = static_cast<float>(live_polarizations_) * spectra_;
    const float noise_at_most = powers + std::max(limit_ - powers / spectra_ * kept_noise_fraction(rules_.gamma_shape),
                                                  3 * std::sqrt(powers / static_cast<float>(rules_.gamma_shape)));
    const bool may_hide_more = std::ranges::any_of(raised, [&](std::size_t k) {
        bool limit_fell = false;
        float left = 0; // in units of the noise in one spectrum
        for (std::size_t i = k; i < rest.size(); i += bins) {
            limit_fell = limit_fell || relaxed.weights_[i] > notable_rise * weights_[i];
            left += rest[i] * relaxed.weights_[i] * relaxed.steadiness_[k];
        }
        return limit_fell && left > noise_at_most;
    });
    *this = std::move(relaxed);
    return may_hide_more;
}

IndexRange SpikeLimits::bins_near(std::size_t bin) const {
    constexpr std::size_t reach = 8; // a tone that drifts further within a tile is a spike all the way
    return {bin - std::min(bin, reach), std::min(bin + reach + 1, rules_.bins)};
}

double SpikeLimits::excess_near(std::size_t bin, std::span<const float> powers, double spectra) const {
    const IndexRange near = bins_near(bin);
    double sum = 0;
    for (std::size_t p = 0; p < baselines_.size(); ++p)
        if (!baselines_[p].silent()) {
            const double noise = std::min(baselines_[p].level()[bin], baselines_[p].broad_level(bin)) / spectra_;
            for (const float power : powers.subspan(p * rules_.bins + near.first, near.size()))
                sum += power / noise - spectra;
        }
    return sum / live_polarizations_;
}

void SpikeLimits::compare_with_tile(SpikeCrossing& crossing, std::span<const float> sums, const Excess& excess) const {
    if (live_polarizations_ == 0)
        return;
    const double mean = excess_near(crossing.bin, sums, spectra_) / spectra_;
    const double scatter = std::sqrt(to_double(bins_near(crossing.bin).size()) / (noise_.gamma_shape * spectra_));
    float rest = 0;
    for (std::size_t i = crossing.bin; i < weights_.size(); i += rules_.bins)
        rest += sums[i] - excess.power[i];
    crossing.over_mean /= std::max({rest, 1e-30F * crossing.over_mean, std::numeric_limits<float>::min()});
    crossing.added_power -= static_cast<float>(mean);
    crossing.steady_power =
        static_cast<float>(mean - excess_near(crossing.bin, excess.power, 0) / spectra_ + 3 * scatter);
}

SpikeCrossing SpikeLimits::measure(std::span<const float> spectrum, std::size_t bin) const {
    SpikeCrossing crossing{.bin = bin};
    for (std::size_t p = 0; p < baselines_.size(); ++p) {
        const float raw = spectrum[p * rules_.bins + bin];
        crossing.over_mean += raw * spectra_; // until compare_with_tile()
        if (!baselines_[p].silent())
            crossing.power += raw * spectra_ / baselines_[p].noise_under(bin, raw * spectra_) / live_polarizations_;
    }
    crossing.sigma = sigma_of(log_chance(1 + (crossing.power - 1) / (scatter_.empty() ? 1 : scatter_[bin]), noise_));
    crossing.added_power = static_cast<float>(excess_near(bin, spectrum, 1));
    return crossing;
}

void SpikeLimits::add_excess(std::span<const float> spectrum, std::span<const float> shares, std::size_t bin,
                             float kept_noise, Excess& excess) const {
    const BandParts parts(rules_.bins);
    for (std::size_t p = 0; p < baselines_.size(); ++p) {
        const float share = shares.empty() ? 1 : shares[p * parts.count() + parts.part_of(bin)];
        excess.power[p * rules_.bins + bin] +=
            share * (spectrum[p * rules_.bins + bin] - kept_noise * baselines_[p].level()[bin] / spectra_);
    }
}

std::vector<float> SpikeLimits::weighted_sum(std::span<const float> spectrum) const {
    std::vector<float> weighted(rules_.bins);
    for (std::size_t first = 0; first < spectrum.size(); first += rules_.bins)
        for (std::size_t k = 0; k < weighted.size(); ++k)
            weighted[k] += spectrum[first + k] * weights_[first + k];
    return weighted;
}

bool SpikeLimits::is_crossed(std::span<const float> spectrum) const {
    const std::vector<float> weighted = weighted_sum(spectrum);
    return std::ranges::count_if(weighted, [limit = limit_](float value) { return value > limit; }) > 0;
}

StrongestPeak SpikeLimits::strongest(std::span<const float> powers, std::span<const float> sums,
                                     std::size_t polarization) const {
    const std::span<const float> weights = std::span(weights_).subspan(polarization * rules_.bins, rules_.bins);
    std::size_t best = 0;
    float most = std::numeric_limits<float>::lowest();
    for (std::size_t k = 0; k < powers.size(); ++k)
        if (const float over = powers[k] - limit_ / weights[k]; over > most) {
            most = over;
            best = k;
        }
    StrongestPeak peak{.bin = best, .over_mean = powers[best] * spectra_ / std::max(sums[best], least_live_level)};
    for (const bool upward : {false, true})
        for (std::size_t k = upward ? best + 1 : best - 1; k < powers.size() && powers[k] > powers[best] / 2;
             upward ? ++k : --k)
            ++peak.width;
    // The level under a peak may be that of a dead band, or of a carrier's skirt.
    const BandParts parts(rules_.bins);
    std::vector<float> levels;
    for (std::size_t part = 0; part < parts.count(); ++part)
        levels.push_back(baselines_[polarization].level()[parts.bins_of(part).first]);
    peak.over_noise = powers[best] * spectra_ / median(levels);
    peak.over_level = powers[best] * spectra_ / baselines_[polarization].level()[best];
    return peak;
}

// The powers above the level, in units of the noise. Under the strongest peak the level may be a carrier's skirt, over
// which a burst's own skirt would look flat.
std::vector<float> SpikeLimits::heights_of(std::span<const float> power, std::span<const float> level,
                                           std::size_t strongest_bin) const {
    float broad = 0;
    for (const Baseline& baseline : baselines_)
        broad += baseline.broad_level(strongest_bin);
    std::vector<float> heights(power.size());
    for (std::size_t k = 0; k < heights.size(); ++k)
        heights[k] = power[k] / level[k] - 1;
    for (const bool upward : {false, true})
        for (std::size_t k = upward ? strongest_bin + 1 : strongest_bin;
             k < heights.size() && level[k] > Baseline::lifted * broad; upward ? ++k : --k)
            heights[k] *= level[k] / (Baseline::lifted * broad);
    return heights;
}

std::vector<SpikeCrossing> SpikeLimits::find_crossings(std::span<const float> spectrum, std::span<const float> shares,
                                                       Excess& excess) const {
    const std::size_t bins = rules_.bins;
    std::vector<float> weighted = weighted_sum(spectrum);
    const auto crosses = [limit = limit_](float value) { return value > limit; };
    excess.power.resize(spectrum.size());
    excess.spectra.resize(bins);

    // The weights flatten a strong spike, since it lifts its own bins' means. That is undone to see its shape.
    std::vector<float> level(bins);
    for (const Baseline& baseline : baselines_)
        std::ranges::transform(level, baseline.level(), level.begin(), std::plus{});
    std::vector<float> power(bins);
    for (std::size_t k = 0; k < bins; ++k)
        power[k] = weighted[k] * steadiness_[k] * level[k] / static_cast<float>(live_polarizations_);
    const SpectrumView view{power, level, baselines_.front().block_bins(), rules_.complex, rules_.bins_per_value};
    const PeakJudge judge(view, noise_, rules_.spike_log_chance.value_or(0));

    std::vector<SpikeCrossing> peaks;
    std::vector<bool> taken(bins);
    for (auto run = std::ranges::find_if(weighted, crosses); run != weighted.end();) {
        const auto run_end = std::find_if_not(run, weighted.end(), crosses);
        const auto first_bin = static_cast<std::size_t>(run - weighted.begin());
        const auto end_bin = static_cast<std::size_t>(run_end - weighted.begin());
        for (std::size_t k = first_bin; k < end_bin; ++k) {
            taken[k] = true;
            ++excess.spectra[k];
            if (view.is_local_maximum(k) &&
                (judge.has_quiet_sides(k) || judge.stands_out(k) || judge.is_lone_tone(k, means_))) {
                SpikeCrossing& crossing = peaks.emplace_back(measure(spectrum, k));
                crossing.first_bin = first_bin;
                crossing.end_bin = end_bin;
            }
        }
        run = std::find_if(run_end, weighted.end(), crosses);
    }
    std::ranges::stable_sort(peaks, std::greater{}, &SpikeCrossing::power);

    std::vector<float> kept(bins, 1); // the fraction of the level that stays in the sums
    std::vector<SpikeCrossing> crossings;
    std::vector<IndexRange> bands;
    const std::vector<float> heights =
        peaks.empty() ? std::vector<float>() : heights_of(power, level, peaks.front().bin);
    for (SpikeCrossing& peak : peaks) {
        const IndexRange own = signal_bins_at(heights, peak.bin, noise_.gamma_shape);
        peak.width = own.size();
        // A burst of noise in part of the band crosses here and there, but is one signal, and all its bins are its own.
        if (std::ranges::any_of(bands, [&](IndexRange band) { return band.first <= peak.bin && peak.bin < band.end; }))
            continue;
        if (!crossings.empty() && is_sidelobe(peak, crossings.front(), rules_))
            continue;
        if (own.size() >= least_wide_bins) {
            peak.first_bin = std::min(peak.first_bin, own.first);
            peak.end_bin = std::max(peak.end_bin, own.end);
            bands.push_back(own);
        }
        // The spike has lifted the level under it, so the noise there is taken from beside it.
        const std::size_t skirt =
            std::min(skirt_bins((peak.power - 1) * std::sqrt(noise_.gamma_shape), own.size()), bins);
        const std::size_t apart = std::min(skirt + own.size() + view.block_bins, bins / 4 + own.size());
        const float beside =
            std::max(level[own.first - std::min(own.first, apart)], level[std::min(own.end + apart, bins - 1)]);
        for (std::size_t k = own.first + bins - skirt; k < own.end + bins + skirt; ++k)
            if (rules_.complex || k / bins == 1) {
                taken[k % bins] = true;
                kept[k % bins] = std::min(kept[k % bins], beside / level[k % bins]);
            }
        crossings.push_back(peak);
    }
    for (std::size_t k = 0; k < bins; ++k)
        if (taken[k])
            add_excess(spectrum, shares, k,
                       kept[k] * (crosses(weighted[k]) ? kept_noise_fraction(rules_.gamma_shape) : 1), excess);
    return crossings;
}

} // namespace ozma::peaks
