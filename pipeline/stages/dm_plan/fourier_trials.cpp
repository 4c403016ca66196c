#include "pipeline/stages/dm_plan/fourier_trials.hpp"

#include "pipeline/core/number.hpp"

#include <algorithm>
#include <bit>

namespace ozma::dispersed {
namespace {

std::size_t bin_up_to(double samples) {
    return std::bit_floor(static_cast<std::size_t>(std::max(samples, 1.0)));
}

// A bin, and the two roundings of a tree's delays, each widen a pulse as a boxcar of one bin does.
double width_of(const DmPlan& plan, const WantedSeries& series) {
    return std::hypot(std::sqrt(3.0) * to_double(series.bin), plan.smear_at(series.dm));
}

// A Gaussian of width w has the variance w^2 / 5.5, and half of a step D adds D^2 / 48. S/N goes with the inverse
// fourth root of the variance.
double fourier_sweep_step(double loss, double width) {
    return width * std::sqrt(48 / 5.5 * (std::pow(1 - loss, -4) - 1));
}

// Of some rising DMs.
template <typename Trials, typename DmOf>
std::size_t index_nearest(const Trials& trials, double dm, DmOf dm_of) {
    const auto above = static_cast<std::size_t>(std::ranges::lower_bound(trials, dm, {}, dm_of) - trials.begin());
    const auto distance = [&](std::size_t index) { return std::abs(std::invoke(dm_of, trials[index]) - dm); };
    return above == trials.size() || (above > 0 && distance(above - 1) < distance(above)) ? above - 1 : above;
}

std::size_t octave_of(const DmPlan& plan, const WantedSeries& series) {
    return static_cast<std::size_t>(std::countr_zero(series.bin / plan.octaves.front().bin));
}

// Folding takes all the trials of its octave, so the series then goes into the next.
void add_zero_dm(DmPlan& plan, std::size_t index) {
    if (plan.folded_period && index == plan.folded_octave && ++index == plan.octaves.size()) {
        const std::size_t bin = 2 * plan.octaves.back().bin;
        plan.octaves.push_back({bin, fft::divide_up(plan.band.samples, bin), 0, {}, {}, {}});
    }
    Octave& octave = plan.octaves[index];
    octave.trials.insert(octave.trials.begin(), Trial{0});
    octave.first_searched = 1;
    plan.fourier->zero_dm = {index, 0};
    for (OctaveTrial& place : plan.fourier->trials)
        place.trial += place.octave == index ? 1 : 0;
}

} // namespace

std::vector<OctaveTrial> DmPlan::fourier_series(IndexRange some) const {
    std::vector<OctaveTrial> series;
    if (fourier && fourier->zero_dm && some.size() == fourier_trials())
        series.push_back(*fourier->zero_dm);
    for (std::size_t trial = some.first; trial < some.end; ++trial)
        series.push_back(fourier->trials[trial]);
    return series;
}

// Surveys sample at about 64 us, which resolves the fastest pulsars. Finer bins would only cost time.
std::size_t fourier_bin(const DmPlan& plan) {
    constexpr double survey_bin_s = 66e-6;
    constexpr double least_period_bins = 15;
    constexpr double most_columns = 0x1p26; // of a plane; the kernels multiply a column by up to 32 in 32 bits
    const FourierPlan& fourier = *plan.fourier;
    const double resolving = fourier.period.low / to_double(4 * fourier.harmonics);
    const double usual = std::min(survey_bin_s / plan.band.sample_s, fourier.period.low / least_period_bins);
    const double fitting = to_double(plan.band.samples * fourier.oversampling()) / 2 / most_columns;
    return std::max(bin_up_to(std::max(resolving, usual)), std::bit_ceil(whole_up(fitting)));
}

std::vector<WantedSeries> wanted_series(const DmPlan& plan, std::optional<double> dm_step) {
    if (!plan.fourier)
        return {};
    constexpr double least_bins = 256;
    const double loss = plan.fourier->loss;
    const double smeared_bins = 1.5 * std::sqrt(default_snr_loss / loss); // from which doubling a bin costs that loss
    const std::size_t finest = fourier_bin(plan);
    const auto series_at = [&](double dm) {
        const double widest = std::min(plan.smear_at(dm) / smeared_bins, to_double(plan.band.samples) / least_bins);
        return WantedSeries{dm, std::max(finest, bin_up_to(widest))};
    };
    if (plan.band.sweep == 0)
        return {series_at(std::clamp(0.0, plan.dm.low, plan.dm.high))};
    std::vector<WantedSeries> wanted;
    for (double at = plan.dm.low; at < plan.dm.high || wanted.empty();) {
        const auto step_at = [&](double dm) {
            return fourier_sweep_step(loss, width_of(plan, series_at(dm))) / plan.band.sweep;
        };
        const WantedSeries series = series_at(std::clamp(plan.channel_dm, at, at + step_at(at))); // the least smeared
        const double own_step = step_at(series.dm);
        const double step = series.bin == finest ? dm_step.value_or(own_step) : own_step;
        wanted.push_back({(at + std::min(at + step, plan.dm.high)) / 2, series.bin});
        at += step;
    }
    return wanted;
}

void place_fourier_trials(DmPlan& plan, std::span<const WantedSeries> wanted) {
    std::vector<bool> lends;
    for (const Octave& octave : plan.octaves)
        lends.push_back(!octave.trials.empty());
    for (const WantedSeries& series : wanted) {
        const std::size_t index = octave_of(plan, series);
        std::vector<Trial>& trials = plan.octaves[index].trials;
        Trial trial{series.dm};
        if (plan.coherent)
            trial.coherent = index_nearest(plan.coherent->dms, series.dm, std::identity{});
        if (plan.coherent && plan.band.channels.size() == 1)
            trial.dm = plan.coherent->dms[trial.coherent];
        if (!lends[index] && (trials.empty() || trials.back().dm < trial.dm))
            trials.push_back(trial);
        const OctaveTrial place{index, index_nearest(trials, trial.dm, &Trial::dm)};
        if (std::vector<OctaveTrial>& all = plan.fourier->trials;
            all.empty() || plan.dm_of(all.back()) < plan.dm_of(place))
            all.push_back(place);
    }
    if (!wanted.empty() && plan.dm.low > 0 && plan.band.channels.size() > 1)
        add_zero_dm(plan, octave_of(plan, wanted.front()));
}

} // namespace ozma::dispersed
