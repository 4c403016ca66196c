#include "pipeline/search/peaks/spike_limits.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/search/peaks/band_parts.hpp"
#include "pipeline/search/peaks/profile.hpp"
#include "pipeline/stages/noise/local_noise.hpp"

#include <algorithm>
#include <limits>
#include <utility>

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

constexpr float not_taken = 2;

// Sets `sums` to a spectrum's weighted powers, or adds those. Returns whether any sum is then over the limit.
OZMA_VECTORIZED bool weigh_powers(std::span<const float> powers, const float* __restrict weights, bool adds,
                                  float limit, float* __restrict sums) {
    std::uint32_t over = 0;
    for (std::size_t k = 0; k < powers.size(); ++k) {
        sums[k] = adds ? sums[k] + powers[k] * weights[k] : powers[k] * weights[k];
        over += sums[k] > limit ? 1U : 0U;
    }
    return over > 0;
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

// Few bins cross, so only the chunks that hold one are gone through bin by bin.
std::vector<IndexRange> SpikeLimits::crossing_runs(std::span<const float> spectrum) {
    constexpr std::size_t chunk_bins = 256;
    const std::size_t bins = rules_.bins;
    weighted_.resize(bins);
    std::vector<IndexRange> runs;
    for (std::size_t first = 0; first < bins; first += chunk_bins) {
        const std::size_t size = std::min(chunk_bins, bins - first);
        bool is_crossed = false;
        for (std::size_t i = first; i < spectrum.size(); i += bins)
            is_crossed = weigh_powers(spectrum.subspan(i, size), &weights_[i], i > first, limit_, &weighted_[first]);
        for (std::size_t k = first; k < first + size && is_crossed; ++k)
            if (weighted_[k] > limit_) {
                if (runs.empty() || runs.back().end < k)
                    runs.push_back({k, k});
                ++runs.back().end;
            }
    }
    return runs;
}

// The weights flatten a strong spike, since it lifts its own bins' means. That is undone to see its shape.
SpectrumView SpikeLimits::unweighted() {
    if (level_.empty()) {
        level_.resize(rules_.bins);
        for (const Baseline& baseline : baselines_)
            std::ranges::transform(level_, baseline.level(), level_.begin(), std::plus{});
    }
    power_.resize(rules_.bins);
    const auto share = static_cast<float>(1 / live_polarizations_);
    for (std::size_t k = 0; k < power_.size(); ++k)
        power_[k] = weighted_[k] * steadiness_[k] * level_[k] * share;
    return {power_, level_, baselines_.front().block_bins(), rules_.complex, rules_.bins_per_value};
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

// Under the strongest peak the level may be a carrier's skirt, over which a burst's own skirt would look flat.
void SpikeLimits::find_heights(std::size_t strongest_bin) {
    float broad = 0;
    for (const Baseline& baseline : baselines_)
        broad += baseline.broad_level(strongest_bin);
    heights_.resize(rules_.bins);
    for (std::size_t k = 0; k < heights_.size(); ++k)
        heights_[k] = power_[k] / level_[k] - 1;
    for (const bool upward : {false, true})
        for (std::size_t k = upward ? strongest_bin + 1 : strongest_bin;
             k < heights_.size() && level_[k] > Baseline::lifted * broad; upward ? ++k : --k)
            heights_[k] *= level_[k] / (Baseline::lifted * broad);
}

std::optional<std::vector<SpikeCrossing>> SpikeLimits::find_crossings(std::span<const float> spectrum,
                                                                      std::span<const float> shares, Excess& excess) {
    const std::size_t bins = rules_.bins;
    const std::vector<IndexRange> runs = crossing_runs(spectrum);
    if (runs.empty())
        return std::nullopt;
    excess.power.resize(spectrum.size());
    excess.spectra.resize(bins);
    const SpectrumView view = unweighted();
    const PeakJudge judge(view, noise_, rules_.spike_log_chance.value_or(0));

    std::vector<std::size_t> taken;
    kept_.resize(bins, not_taken);
    const auto take = [&](std::size_t bin, float kept) {
        if (kept_[bin] == not_taken)
            taken.push_back(bin);
        kept_[bin] = std::min({kept_[bin], kept, 1.0F});
    };
    std::vector<SpikeCrossing> peaks;
    for (const IndexRange run : runs)
        for (std::size_t k = run.first; k < run.end; ++k) {
            take(k, 1);
            ++excess.spectra[k];
            if (view.is_local_maximum(k) &&
                (judge.has_quiet_sides(k) || judge.stands_out(k) || judge.is_lone_tone(k, means_))) {
                SpikeCrossing& crossing = peaks.emplace_back(measure(spectrum, k));
                crossing.first_bin = run.first;
                crossing.end_bin = run.end;
            }
        }
    std::ranges::stable_sort(peaks, std::greater{}, &SpikeCrossing::power);

    std::vector<SpikeCrossing> crossings;
    std::vector<IndexRange> bands;
    if (!peaks.empty())
        find_heights(peaks.front().bin);
    for (SpikeCrossing& peak : peaks) {
        const IndexRange own = signal_bins_at(heights_, peak.bin, noise_.gamma_shape);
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
            std::max(level_[own.first - std::min(own.first, apart)], level_[std::min(own.end + apart, bins - 1)]);
        for (std::size_t k = own.first + bins - skirt; k < own.end + bins + skirt; ++k)
            if (rules_.complex || k / bins == 1)
                take(k % bins, beside / level_[k % bins]);
        crossings.push_back(peak);
    }
    for (const std::size_t k : taken)
        add_excess(spectrum, shares, k,
                   std::exchange(kept_[k], not_taken) *
                       (weighted_[k] > limit_ ? kept_noise_fraction(rules_.gamma_shape) : 1),
                   excess);
    return crossings;
}

} // namespace ozma::peaks
