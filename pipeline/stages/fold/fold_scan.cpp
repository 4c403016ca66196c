#include "pipeline/stages/fold/fold_scan.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"
#include "pipeline/stages/fold/few_turns.hpp"
#include "pipeline/stages/fold/fold_peaks.hpp"
#include "pipeline/stages/fold/single_pulses.hpp"
#include "pipeline/stages/fold/subtraction.hpp"
#include "pipeline/stages/fold/train_fit.hpp"
#include "pipeline/stages/fold/transients.hpp"

#include <numbers>

namespace ozma::dispersed {
namespace {

// Thins the octave's trial DMs to the spacing that pulses of about two downsampled bins need.
std::vector<std::size_t> trials_for(const DmPlan& plan, std::size_t factor) {
    const Octave& octave = plan.octaves[plan.folded_octave];
    const double step = plan.grid.sweep_step(2.5 * to_double(octave.bin * factor));
    std::vector<std::size_t> trials{0};
    for (std::size_t i = 1; i < octave.trials.size(); ++i)
        if (i + 1 == octave.trials.size() ||
            (octave.trials[i + 1].dm - octave.trials[trials.back()].dm) * plan.band.sweep > step)
            trials.push_back(i);
    return trials;
}

// Which of the FFA's profiles at this whole period lie in the range, or next to it.
IndexRange shifts_of(const PeriodRange& range, std::size_t period) {
    const double last = to_double(range.turns(period) - 1);
    const auto shift_at = [&](double at) {
        return std::clamp(shift_at_period(to_double(period), std::min(at, to_double(period + 1))) * last, 0.0, last);
    };
    return {static_cast<std::size_t>(shift_at(range.period.low)), whole_up(shift_at(range.period.high)) + 1};
}

IndexRange whole_periods(const PeriodRange& range) {
    const auto first = static_cast<std::size_t>(range.period.low);
    return {first, std::max(whole_up(range.period.high), first + 1)};
}

// The fraction of a row of trials that count as independent at this threshold, if neighbours have the correlation
// 1 - `difference` and noise walks at random along the row, as it does under a sliding boxcar. It is x^2 nu(x) / 2,
// with the usual approximation of Siegmund's function nu.
double independent_fraction(double difference, double sigma) {
    const double half = sigma * std::sqrt(std::min(difference, 1.0) / 2); // x / 2
    const double within = std::erf(half / std::numbers::sqrt2) / 2;
    const double density = std::exp(-half * half / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    return half > 0 ? 2 * half * within / (half * (0.5 + within) + density) : 0;
}

// How many independent trials a range is worth. Neighbours in phase are a bin apart. Those in period and DM are sheared
// against each other, on average by a quarter of their drift or sweep.
double independent_trials(const DmPlan& plan, const PeriodRange& range, std::span<const std::size_t> widths,
                          double sigma) {
    const double dms = to_double(range.trials.size());
    const double sweep = (plan.dm.high - plan.dm.low) * plan.band.sweep / dms /
                         to_double(plan.octaves[plan.folded_octave].bin * range.factor);
    double trials = 0;
    for (std::size_t i = 0; i < widths.size(); ++i) {
        const double width = to_double(widths[i]);
        const std::size_t step = plan.grid.step_of(widths[i]);
        const double like_widths =
            i == 0 ? 1 : independent_fraction(1 - std::sqrt(to_double(widths[i - 1]) / width), sigma);
        const double each = like_widths * independent_fraction(1 / width, sigma) *
                            independent_fraction(to_double(step) / 4 / width, sigma) *
                            (1 + (dms - 1) * independent_fraction(sweep / 4 / width, sigma));
        for (std::size_t period = whole_periods(range).first; period < whole_periods(range).end; ++period)
            if (width <= max_duty * to_double(period))
                trials += each * to_double(period * fft::divide_up(shifts_of(range, period).size(), step));
    }
    return trials;
}

// The range in a quarter of its bins, if it has enough. Periods that become too short still show at their multiples.
PeriodRange coarsened(const PeriodRange& range) {
    constexpr double least_period = 4;
    const std::size_t factor = range.period.high >= 16 * least_period ? 4 : 1;
    const double low = std::max(range.period.low / to_double(factor), least_period);
    return {range.factor * factor, {low, std::max(low, range.period.high / to_double(factor))}, range.bins / factor};
}

void sort_by_score(std::vector<FoldCrossing>& crossings) {
    std::ranges::stable_sort(crossings, std::greater{},
                             [](const FoldCrossing& one) { return one.train.snr / one.limit; });
}

// The best `most` crossings that single pulses do not explain, each with the train of an exact fold.
std::vector<FoldCrossing> best_steady(std::vector<FoldCrossing> crossings, std::span<const float> series,
                                      std::size_t most) {
    const Timed timed("folding: exact folds");
    sort_by_score(crossings);
    crossings.resize(std::min(crossings.size(), 2 * most + 8));
    std::vector<FoldCrossing> kept;
    for (auto crossing = crossings.begin(); crossing != crossings.end() && kept.size() < most; ++crossing) {
        const double fast_snr = crossing->train.snr;
        crossing->train = Profile(series, crossing->train.period).best_train();
        if (std::max(fast_snr, crossing->train.snr) - unsteady_snr(series, crossing->train) >
            crossing->limit - exact_fold_margin)
            kept.push_back(*crossing);
    }
    return kept;
}

} // namespace

FoldScan::FoldScan(const DmPlan& plan, double gamma_shape)
    : bins_(plan.octaves[plan.folded_octave].bins), fold_bins_(plan.fold_bins), gamma_shape_(gamma_shape),
      widths_(plan.grid.widths(1, max_duty * to_double(plan.fold_bins))) {
    for (const std::size_t width : widths_)
        boxcars_.push_back({static_cast<std::uint32_t>(width), static_cast<std::uint32_t>(plan.grid.step_of(width))});
    const Octave& octave = plan.octaves[plan.folded_octave];
    const double max_period_bins = to_double(plan.fold_bins);
    for (std::size_t factor = 1; ranges_.empty() || ranges_.back().period.high == max_period_bins; factor *= 2) {
        const double bin = to_double(octave.bin * factor);
        const Interval period{std::max(plan.folded_period->low / bin, factor == 1 ? 0 : max_period_bins / 2),
                              std::min(plan.folded_period->high / bin, max_period_bins)};
        if (period.low >= max_period_bins)
            continue;
        ranges_.push_back({factor, period, octave.bins / factor, trials_for(plan, factor)});
    }
    // A few, and room for the false alarms that were asked for.
    const double expected = plan.fold_false_alarms / to_double(ranges_.front().trials.size());
    max_crossings_ = 8 + static_cast<std::size_t>(std::min(4 * expected, 256.0));
    sigma_ = 6; // a first guess, on which the count of trials depends weakly
    for (int round = 0; round < 2; ++round) {
        double trials = 0;
        for (const PeriodRange& range : ranges_)
            trials += independent_trials(plan, range, widths_, sigma_);
        sigma_ = sigma_of(log_trial_chance(plan.fold_false_alarms, trials, 0.01));
    }
}

// Each whole period takes log2(turns) passes over the series to fold it, and its running sums and boxcars a few more.
// Cleaning and whitening a series stay on the host, and were timed against those additions.
double FoldScan::host_steps(bool has_gpu) const {
    constexpr double scoring_passes = 16;
    constexpr double whitening_passes = 250;
    double all = to_double(ranges_.front().trials.size()) * to_double(bins_) * whitening_passes;
    if (has_gpu)
        return all;
    for (const PeriodRange& range : ranges_)
        all += to_double(range.trials.size() * whole_periods(range).size()) * to_double(range.bins) *
               (std::log2(to_double(range.bins) / range.period.high) + scoring_passes);
    return all;
}

std::size_t FoldScan::padded_samples() const {
    return PaddedSeries::samples_for(bins_, ranges_.back().factor);
}

bool FoldScan::needs(std::size_t trial) const {
    return std::ranges::any_of(
        ranges_, [&](const PeriodRange& range) { return std::ranges::binary_search(range.trials, trial); });
}

// The S/N that noise exceeds in boxcars of this duty, with the chance that each trial may have.
double FoldScan::limit_at(double duty) const {
    const double gamma_shape = gamma_shape_ * to_double(bins_) * duty;
    return std::sqrt(gamma_shape) * (gamma_threshold(gamma_shape, sigma_) - 1);
}

SeriesTransform FoldScan::whitened(std::vector<float> series, const SeriesWhitener& whitener,
                                   bool* is_disturbed) const {
    const Timed timed("folding: whitening");
    const PeriodRange& longest = ranges_.back();
    const bool has_transients = remove_transients(series, baseline_bins(longest.period.high) * longest.factor);
    PaddedSeries padded(series, longest.factor);
    series = std::vector<float>();
    WhitenedSeries white = whitener.whitened(std::move(padded));
    if (is_disturbed != nullptr)
        *is_disturbed = has_transients || white.noise.is_coloured();
    return std::move(white.transform);
}

std::vector<FoldCrossing> FoldScan::scan(std::size_t trial, std::vector<float> series, const SeriesWhitener& whitener,
                                         FoldPeakFinder& finder) const {
    constexpr std::size_t max_subtracted = 8;
    constexpr int max_searches = 3;
    constexpr double crowding_score = 3; // a score is an S/N over its limit
    std::vector<FoldCrossing> all;
    bool looks = true;
    for (int searches = 0;;) {
        const bool has_room = all.size() < max_subtracted;
        std::vector<FoldCrossing> crossings;
        {
            bool is_disturbed = false;
            const SeriesTransform transform = whitened(series, whitener, &is_disturbed);
            if (looks && has_room)
                crossings = quick_look(trial, series, is_disturbed, finder);
            looks = !crossings.empty();
            if (!looks)
                crossings = full_search(trial, transform, finder);
        }
        std::optional<FoldCrossing> bright;
        if (looks)
            bright = take_out(crossings, series);
        else if (++searches < max_searches && has_room && !crossings.empty() &&
                 crossings.front().train.snr > crowding_score * crossings.front().limit)
            bright = take_out(std::span(crossings).first(1), series);
        if (!bright && !looks) {
            std::ranges::stable_sort(crossings, {}, &FoldCrossing::range);
            all.insert(all.end(), crossings.begin(), crossings.end());
            return all;
        }
        if (bright)
            all.push_back(*bright);
        looks = bright.has_value();
    }
}

// The best crossings of two ranges, the best first, and any train with few turns. The series is not whitened, so each
// width has its own variance.
std::vector<FoldCrossing> FoldScan::quick_look(std::size_t trial, std::span<const float> series, bool is_disturbed,
                                               FoldPeakFinder& finder) const {
    const Timed timed("folding: quick look");
    std::vector<FoldCrossing> all;
    for (std::size_t index = 0; index < ranges_.size(); ++index) {
        if (!std::ranges::binary_search(ranges_[index].trials, trial))
            continue;
        const PeriodRange range = coarsened(ranges_[index]);
        // Where cleaning may have taken a source, any crossing is followed up. With few turns, that may be a faint
        // source with narrow pulses, of which these bins lose much.
        const bool has_few_turns = range.turns(whole_up(range.period.high)) < 64;
        const double least_score = !is_disturbed ? 1.5 : has_few_turns ? 0.75 : 1;
        std::vector<float> own = downsampled(series, range.factor);
        if (is_disturbed)
            even_out_bursts(own, range.period.high);
        detrend(own, own.size(), whole_up(4 * range.period.high));
        const std::vector<double> sums = running_sums(own);
        std::vector<double> limits;
        for (const std::size_t width : widths_)
            if (to_double(width) <= max_duty * (range.period.high + 1))
                limits.push_back(least_score * limit_at(to_double(width) / range.period.high) *
                                 std::sqrt(excess_variance_of(sums, width, to_double(width)).safe));
        for (FoldCrossing& crossing : best_steady(scan_range(own, range, limits, {trial, index, {}}, finder), own, 1)) {
            crossing.train = crossing.train.scaled(to_double(range.factor) / to_double(ranges_[index].factor));
            all.push_back(crossing);
        }
    }
    constexpr std::size_t most_tried = 2;
    sort_by_score(all);
    all.resize(std::min(all.size(), most_tried));
    if (const std::optional<FoldCrossing> slow = is_disturbed ? with_few_turns(trial, series) : std::nullopt)
        all.push_back(*slow);
    return all;
}

std::optional<FoldCrossing> FoldScan::with_few_turns(std::size_t trial, std::span<const float> series) const {
    const auto longest_of = [](const PeriodRange& range) { return range.period.high * to_double(range.factor); };
    const std::optional<PulseTrain> train = train_of_few_turns(series, longest_of(ranges_.back()));
    if (!train)
        return std::nullopt;
    std::size_t index = 0;
    while (index + 1 < ranges_.size() && longest_of(ranges_[index]) < train->period)
        ++index;
    return FoldCrossing{trial, index, train->scaled(1 / to_double(ranges_[index].factor))};
}

// The few best crossings of each range, the best first.
std::vector<FoldCrossing> FoldScan::full_search(std::size_t trial, const SeriesTransform& whitened,
                                                FoldPeakFinder& finder) const {
    const Timed timed("folding: full search");
    std::vector<FoldCrossing> all;
    for (std::size_t index = 0; index < ranges_.size(); ++index) {
        const PeriodRange& range = ranges_[index];
        if (!std::ranges::binary_search(range.trials, trial))
            continue;
        const std::vector<float> own = whitened.series(range.factor);
        std::vector<double> limits;
        for (const std::size_t width : widths_)
            limits.push_back(limit_at(to_double(width) / range.period.high));
        std::ranges::copy(best_steady(scan_range(own, range, limits, {trial, index, {}}, finder), own, max_crossings_),
                          std::back_inserter(all));
    }
    sort_by_score(all);
    return all;
}

// Subtracts the first crossing that a fit confirms, and returns that fit.
std::optional<FoldCrossing> FoldScan::take_out(std::span<const FoldCrossing> crossings, std::span<float> series) const {
    const Timed timed("folding: bright sources");
    constexpr double confirmed_score = 1.1; // a fit has more ways to find noise than the threshold allows for
    for (FoldCrossing crossing : crossings) {
        const double factor = to_double(ranges_[crossing.range].factor);
        const TrainFit fit = fit_train(series, crossing.train.scaled(factor), fold_bins_ / 2);
        crossing.train = fit.train.scaled(to_double(fit.factor) / factor);
        crossing.limit = limit_at(fit.train.width / fit.train.period);
        crossing.is_fitted = true;
        if (fit.steady_snr > confirmed_score * crossing.limit) {
            subtract_source(series, fit.period(), fit.has_bright_pulses);
            return crossing;
        }
    }
    return std::nullopt;
}

// Runs the FFA at each whole period of the range, and returns the crossings that are the best within a turn of drift.
// `limits` has one S/N a width.
std::vector<FoldCrossing> FoldScan::scan_range(std::span<const float> series, const PeriodRange& range,
                                               std::span<const double> limits, FoldCrossing common,
                                               FoldPeakFinder& finder) const {
    const IntegerSums sums = integer_sums(series);
    // From a boxcar's sum to its S/N over its limit.
    const auto gain_of = [&](std::size_t period, std::size_t boxcar) {
        const double width = to_double(widths_[boxcar]);
        return 1 / (sums.scale * limits[boxcar] *
                    std::sqrt(to_double(range.turns(period)) * width * (1 - width / to_double(period))));
    };
    std::vector<PeriodSearch> searches;
    for (std::size_t period = whole_periods(range).first; period < whole_periods(range).end; ++period) {
        PeriodSearch& search = searches.emplace_back(PeriodSearch{period, shifts_of(range, period)});
        for (std::size_t i = 0; i < limits.size() && to_double(widths_[i]) <= max_duty * to_double(period); ++i)
            search.least_sums.push_back(
                static_cast<std::int32_t>(std::fmax(std::fmin(1 / gain_of(period, i), 0x1p31 - 1), 0)));
    }

    std::vector<FoldCrossing> crossings;
    finder.find(sums.values, boxcars_, std::move(searches), [&](std::size_t period, std::span<const FoldPeak> peaks) {
        const double last_turn = to_double(range.turns(period)) - 1;
        double best = 1;
        std::size_t best_shift = 0;
        for (const FoldPeak& peak : peaks) {
            if (best > 1 && peak.shift > best_shift + period) {
                crossings.push_back(common);
                best = 1;
            }
            if (const double score = gain_of(period, peak.boxcar) * peak.sum; score > best) {
                best = score;
                best_shift = peak.shift;
                common.train = {.period = period_at_shift(to_double(period), to_double(peak.shift) / last_turn),
                                .snr = score * limits[peak.boxcar]};
                common.limit = limits[peak.boxcar];
            }
        }
        if (best > 1)
            crossings.push_back(common);
    });
    return crossings;
}

} // namespace ozma::dispersed
