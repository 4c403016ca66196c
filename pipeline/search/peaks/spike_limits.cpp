#include "pipeline/search/peaks/spike_limits.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/search/peaks/peak_judge.hpp"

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

} // namespace

SpikeLimits::SpikeLimits(const PeakRules& rules, std::span<const float> sums, std::size_t spectra,
                         std::size_t tile_spectra)
    : rules_(rules), spectra_(static_cast<float>(spectra)), noise_{0, 0}, weights_(sums.size()),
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
    for (float& factor : steadiness_)
        factor = std::max(1.0F, factor * margin);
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
    SpikeLimits relaxed(rules_, rest, static_cast<std::size_t>(spectra_), static_cast<std::size_t>(spectra_));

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

SpikeCrossing SpikeLimits::measure(std::span<const float> spectrum, std::size_t bin) const {
    SpikeCrossing crossing{.bin = bin};
    for (std::size_t p = 0; p < baselines_.size(); ++p) {
        const float raw = spectrum[p * rules_.bins + bin];
        crossing.raw_power += raw;
        if (!baselines_[p].silent())
            crossing.power += raw * spectra_ / baselines_[p].noise_under(bin, raw * spectra_) / live_polarizations_;
    }
    crossing.sigma = sigma_of(log_chance(crossing.power, noise_));
    return crossing;
}

void SpikeLimits::add_excess(std::span<const float> spectrum, std::size_t bin, Excess& excess) const {
    excess.power.resize(spectrum.size());
    excess.spectra.resize(rules_.bins);
    ++excess.spectra[bin];
    for (std::size_t p = 0; p < baselines_.size(); ++p)
        excess.power[p * rules_.bins + bin] +=
            spectrum[p * rules_.bins + bin] -
            kept_noise_fraction(rules_.gamma_shape) * baselines_[p].level()[bin] / spectra_;
}

std::vector<SpikeCrossing> SpikeLimits::find_crossings(std::span<const float> spectrum, Excess& excess) const {
    const std::size_t bins = rules_.bins;
    std::vector<float> weighted(bins);
    for (std::size_t first = 0; first < spectrum.size(); first += bins)
        for (std::size_t k = 0; k < bins; ++k)
            weighted[k] += spectrum[first + k] * weights_[first + k];
    const auto crosses = [limit = limit_](float value) { return value > limit; };
    if (std::ranges::none_of(weighted, crosses))
        return {};

    // The weights flatten a strong spike, since it lifts its own bins' means. That is undone to see its shape.
    std::vector<float> level(bins);
    for (const Baseline& baseline : baselines_)
        std::ranges::transform(level, baseline.level(), level.begin(), std::plus{});
    std::vector<float> power(bins);
    for (std::size_t k = 0; k < bins; ++k)
        power[k] = weighted[k] * steadiness_[k] * level[k] / static_cast<float>(live_polarizations_);
    const SpectrumView view{power, level, baselines_.front().block_bins(), rules_.complex, rules_.bins_per_value};
    const PeakJudge judge(view, noise_, rules_.spike_log_chance.value_or(0));

    std::vector<SpikeCrossing> crossings;
    for (auto run = std::ranges::find_if(weighted, crosses); run != weighted.end();) {
        const auto run_end = std::find_if_not(run, weighted.end(), crosses);
        const auto first_bin = static_cast<std::size_t>(run - weighted.begin());
        const auto end_bin = static_cast<std::size_t>(run_end - weighted.begin());
        for (std::size_t k = first_bin; k < end_bin; ++k) {
            add_excess(spectrum, k, excess);
            if (view.is_local_maximum(k) && (judge.has_quiet_sides(k) || judge.stands_out(k))) {
                SpikeCrossing& crossing = crossings.emplace_back(measure(spectrum, k));
                crossing.first_bin = first_bin;
                crossing.end_bin = end_bin;
            }
        }
        run = std::find_if(run_end, weighted.end(), crosses);
    }
    std::ranges::stable_sort(crossings, std::greater{}, &SpikeCrossing::power);
    return crossings;
}

} // namespace ozma::peaks
