#include "pipeline/stages/fold/fold_scan.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"
#include "pipeline/stages/fold/ffa.hpp"

#include <numeric>

namespace ozma::dispersed {
namespace {

constexpr std::size_t max_crossings = 8;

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

} // namespace

std::vector<float> PeriodRange::prepared(std::span<const float> series) const {
    return downsampled(series, factor, std::max<std::size_t>(whole_up(4 * period.high), 256));
}

FoldScan::FoldScan(const DmPlan& plan, double gamma_shape)
    : gamma_shape_(gamma_shape), widths_(plan.grid.widths(1, max_duty * to_double(plan.fold_bins))) {
    for (const std::size_t width : widths_)
        steps_.push_back(plan.grid.step_of(width));
    const Octave& octave = plan.octaves[plan.folded_octave];
    const double max_period_bins = to_double(plan.fold_bins);
    double trials = 0;
    for (std::size_t factor = 1; ranges_.empty() || ranges_.back().period.high == max_period_bins; factor *= 2) {
        const double bin = to_double(octave.bin * factor);
        const Interval period{std::max(plan.period->low / bin, factor == 1 ? 0 : max_period_bins / 2),
                              std::min(plan.period->high / bin, max_period_bins)};
        if (period.low >= max_period_bins)
            continue;
        const PeriodRange& range =
            ranges_.emplace_back(PeriodRange{factor, period, octave.bins / factor, trials_for(plan, factor)});
        for (std::size_t p = whole_periods(range).first; p < whole_periods(range).end; ++p)
            for (const std::size_t width : widths_)
                if (to_double(width) <= max_duty * to_double(p))
                    trials += to_double(range.trials.size() * p *
                                        fft::divide_up(shifts_of(range, p).size(), plan.grid.step_of(width)));
    }
    sigma_ = sigma_of(log_trial_chance(plan.fold_false_alarms, trials, 0.01));
}

// Each whole period takes log2(turns) passes over the series to fold it, and its running sums and boxcars a few more.
double FoldScan::additions() const {
    constexpr double scoring_passes = 16;
    double all = 0;
    for (const PeriodRange& range : ranges_)
        all += to_double(range.trials.size() * whole_periods(range).size()) * to_double(range.bins) *
               (std::log2(to_double(range.bins) / range.period.high) + scoring_passes);
    return all;
}

bool FoldScan::needs(std::size_t trial) const {
    return std::ranges::any_of(
        ranges_, [&](const PeriodRange& range) { return std::ranges::binary_search(range.trials, trial); });
}

std::vector<FoldCrossing> FoldScan::scan(std::size_t trial, std::span<const float> series) const {
    std::vector<FoldCrossing> all;
    for (std::size_t index = 0; index < ranges_.size(); ++index) {
        if (!std::ranges::binary_search(ranges_[index].trials, trial))
            continue;
        const std::vector<float> own = ranges_[index].prepared(series);
        std::vector<FoldCrossing> crossings = scan_range(own, {trial, index, {}});
        std::ranges::stable_sort(crossings, std::greater{},
                                 [](const FoldCrossing& one) { return one.train.snr / one.limit; });
        std::size_t kept = 0;
        for (auto crossing = crossings.begin(); crossing != crossings.end() && kept < max_crossings; ++crossing) {
            crossing->train = Profile(own, crossing->train.period).best_train();
            if (steady_snr(own, crossing->train) > crossing->limit - 1) {
                all.push_back(*crossing);
                ++kept;
            }
        }
    }
    return all;
}

// Runs the FFA at each whole period of the range, and returns the best crossing of each.
std::vector<FoldCrossing> FoldScan::scan_range(std::span<const float> series, FoldCrossing common) const {
    const PeriodRange& range = ranges_[common.range];
    double size = 0;
    for (const float value : series)
        size += std::abs(value);
    const double scale = 0x1p29 / std::max(size, to_double(series.size())); // no sum overflows
    std::vector<std::int32_t> whole(series.size());
    std::ranges::transform(series, whole.begin(),
                           [&](float value) { return static_cast<std::int32_t>(std::lrint(value * scale)); });

    std::vector<double> limits; // [width]
    const std::vector<double> sums = running_sums(series);
    for (const std::size_t width : widths_) {
        const double gamma_shape = gamma_shape_ * to_double(range.factor * width * range.bins) / range.period.high;
        limits.push_back(std::sqrt(gamma_shape * excess_variance_of(sums, width, to_double(width)).safe) *
                         (gamma_threshold(gamma_shape, sigma_) - 1));
    }

    std::vector<FoldCrossing> crossings;
    FastFolder folder;
    std::vector<std::int32_t> running(2 * whole_periods(range).end);
    std::vector<double> gains; // [width]: from a sum to its S/N over its limit
    for (std::size_t period = whole_periods(range).first; period < whole_periods(range).end; ++period) {
        const std::span<const std::int32_t> profiles = folder.fold(whole, period);
        const double turns = to_double(range.turns(period));
        gains.clear();
        for (std::size_t i = 0; i < widths_.size() && to_double(widths_[i]) <= max_duty * to_double(period); ++i)
            gains.push_back(
                1 / (scale * limits[i] *
                     std::sqrt(turns * to_double(widths_[i]) * (1 - to_double(widths_[i]) / to_double(period)))));
        double best = 1;
        const IndexRange shifts = shifts_of(range, period);
        for (std::size_t shift = shifts.first; shift < shifts.end; ++shift) {
            std::inclusive_scan(&profiles[shift * period], profiles.data() + (shift + 1) * period, &running[1]);
            for (std::size_t j = 1; j <= widths_[gains.size() - 1]; ++j)
                running[period + j] = running[period] + running[j];
            const double mean = running[period] / to_double(period);
            for (std::size_t i = 0; i < gains.size() && ((shift - shifts.first) & (steps_[i] - 1)) == 0; ++i)
                if (const double score =
                        gains[i] * (highest_sum(running.data(), widths_[i], period) - mean * to_double(widths_[i]));
                    score > best) {
                    best = score;
                    common.train = {.period = period_at_shift(to_double(period), to_double(shift) / (turns - 1)),
                                    .snr = score * limits[i]};
                    common.limit = limits[i];
                }
        }
        if (best > 1)
            crossings.push_back(common);
    }
    return crossings;
}

} // namespace ozma::dispersed
