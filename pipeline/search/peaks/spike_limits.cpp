#include "pipeline/search/peaks/spike_limits.hpp"

#include "pipeline/number.hpp"
#include "pipeline/search/peak_test.hpp"

#include <algorithm>
#include <limits>

namespace ozma {
namespace {

// A steady tone almost never reaches this many times its mean; a signal that is on for less of the time does.
constexpr float steady_margin = 6;
// In a short tile one spike is much of its bin's mean, so the margin has to be smaller.
constexpr float margin_per_spectrum = 1.0F / 3;

} // namespace

SpikeLimits::SpikeLimits(const PeakRules& rules, std::span<const float> sums, std::size_t spectra,
                         std::size_t tile_spectra)
    : rules_(rules), spectra_(static_cast<float>(spectra)), noise_{0, 0}, weights_(sums.size()),
      steadiness_(rules.bins) {
    const std::size_t bins = rules.bins;
    for (std::size_t first = 0; first < sums.size(); first += bins) {
        const Baseline& baseline =
            baselines_.emplace_back(sums.subspan(first, bins), real(spectra), rules.bins_per_value);
        if (baseline.silent())
            continue;
        noise_ = {noise_.shape + 1, noise_.level_shape + baseline.level_shape()};
        const std::span<const float> level = baseline.level();
        for (std::size_t k = 0; k < bins; ++k) {
            weights_[first + k] = 1 / level[k];
            steadiness_[k] += sums[first + k] * weights_[first + k];
        }
    }
    limit_ = noise_.shape > 0 && rules.spike_log_chance
                 ? static_cast<float>(noise_.shape * threshold(*rules.spike_log_chance, noise_))
                 : std::numeric_limits<float>::max();

    const float margin = std::min(steady_margin, margin_per_spectrum * static_cast<float>(tile_spectra)) / limit_;
    for (float& factor : steadiness_)
        factor = std::max(1.0F, factor * margin);
    if (!rules.complex) // bin 0 is then real, and its power's tail is twice as long
        steadiness_[0] = std::max(steadiness_[0], 2.0F);
    for (std::size_t first = 0; first < sums.size(); first += bins)
        for (std::size_t k = 0; k < bins; ++k)
            weights_[first + k] *= spectra_ / steadiness_[k];
}

Crossing::Peak SpikeLimits::measure(std::span<const float> spectrum, std::size_t bin) const {
    double power = 0;
    for (std::size_t p = 0; p < baselines_.size(); ++p) {
        const float as_sum = spectrum[p * rules_.bins + bin] * spectra_;
        power += baselines_[p].silent() ? 0 : as_sum / baselines_[p].noise_under(bin, as_sum) / noise_.shape;
    }
    return {bin, power, sigma_of(log_chance(power, noise_))};
}

std::vector<Crossing> SpikeLimits::find_crossings(std::span<const float> spectrum) const {
    const std::size_t bins = rules_.bins;
    std::vector<float> weighted(bins);
    for (std::size_t first = 0; first < spectrum.size(); first += bins)
        for (std::size_t k = 0; k < bins; ++k)
            weighted[k] += spectrum[first + k] * weights_[first + k];
    const auto crosses = [limit = limit_](float value) { return value > limit; };
    if (std::ranges::none_of(weighted, crosses))
        return {};

    // The weights flatten a strong spike, since it lifts its own bins' means. Its shape is in the plain ratios.
    std::vector<float> ratios(bins);
    std::ranges::transform(weighted, steadiness_, ratios.begin(), std::multiplies{});
    const std::vector<float> level(bins, static_cast<float>(noise_.shape));
    const SpectrumView view{ratios, level, rules_.complex, rules_.bins_per_value};
    const PeakTest test(view, noise_, rules_.spike_log_chance.value_or(0));

    std::vector<Crossing> crossings;
    for (auto run = std::ranges::find_if(weighted, crosses); run != weighted.end();) {
        const auto run_end = std::find_if_not(run, weighted.end(), crosses);
        Crossing crossing;
        crossing.first_bin = static_cast<std::size_t>(run - weighted.begin());
        crossing.bins = static_cast<std::size_t>(run_end - run);
        const std::size_t end = crossing.first_bin + crossing.bins;
        for (std::size_t k = crossing.first_bin; k < end; ++k)
            if (view.is_local_maximum(k) && (test.has_quiet_sides(k) || test.stands_out(k)))
                crossing.peaks.push_back(measure(spectrum, k));
        if (!crossing.peaks.empty()) {
            for (std::size_t p = 0; p < baselines_.size(); ++p)
                for (std::size_t k = crossing.first_bin; k < end; ++k)
                    crossing.excess.push_back(spectrum[p * bins + k] - baselines_[p].level()[k] / spectra_);
            crossings.push_back(std::move(crossing));
        }
        run = std::find_if(run_end, weighted.end(), crosses);
    }
    return crossings;
}

} // namespace ozma
