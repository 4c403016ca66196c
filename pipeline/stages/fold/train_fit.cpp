#include "pipeline/stages/fold/train_fit.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"
#include "pipeline/stages/fold/few_turns.hpp"
#include "pipeline/stages/fold/single_pulses.hpp"
#include "pipeline/stages/fold/subtraction.hpp"
#include "pipeline/stages/fold/transients.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace ozma::dispersed {
namespace {

// A whitened series, and its best train at one period.
struct Whitened {
    std::vector<float> series;
    NoiseSpectrum noise;
    PulseTrain train;
    bool has_bright_pulses = false;
};

// Then a source's harmonics are so far apart in the spectrum that they hardly lift its level.
bool has_many_turns(std::span<const float> series, double period) {
    return to_double(series.size()) > 128 * period;
}

// Removes the transients that are not the source's own pulses. Returns the noise: what is left without the source.
std::vector<float> clean_around_source(std::span<float> series, double period, bool has_bright_pulses) {
    std::vector<float> rest(series.begin(), series.end());
    const auto scale = static_cast<float>(1 / std::sqrt(subtract_source(rest, period, has_bright_pulses)));
    std::ranges::transform(series, rest, series.begin(), std::minus{});
    const auto level = static_cast<float>(std::reduce(series.begin(), series.end(), 0.0) / to_double(series.size()));
    // Where a burst is cut out, the mean pulse would be signal without noise. A bright source's own remnants look
    // alike.
    for (const IndexRange& cut :
         has_bright_pulses ? std::vector<IndexRange>{} : cut_bursts(rest, baseline_bins(period)))
        std::fill_n(&series[cut.first], cut.size(), level);
    remove_transients(rest, baseline_bins(period));
    for (std::size_t i = 0; i < series.size(); ++i) {
        series[i] += rest[i] - level;
        rest[i] *= scale;
    }
    return rest;
}

Whitened whitened_by_rest(std::span<const float> series, std::size_t factor, double period, bool has_bright_pulses) {
    std::vector<float> values = downsampled(series, factor);
    NoiseSpectrum noise =
        SeriesTransform(clean_around_source(values, period, has_bright_pulses)).noise(!has_bright_pulses);
    values = SeriesTransform(values).whiten(noise).series();
    const PulseTrain train = Profile(values, period).best_train();
    return {std::move(values), std::move(noise), train, has_bright_pulses};
}

// Whether the series' transients alone fold to a train.
bool transients_recur(std::vector<float> series, double period) {
    std::vector<float> quiet = series;
    if (!remove_transients(quiet, baseline_bins(period)))
        return false;
    if (!has_many_turns(series, period)) // then it is quicker, and safer, to try
        return true;
    cut_stray_bursts(series, period);
    detrend(series, series.size(), baseline_bins(2 * period));
    std::ranges::transform(series, quiet, series.begin(), std::minus{});
    return bright_pulses_recur(series, Profile(series, period).best_train());
}

Whitened whitened_for(std::span<const float> series, std::size_t factor, double period) {
    constexpr double alike = 0.97;
    Whitened without = whitened_by_rest(series, factor, period, false);
    // Bright pulses count even if none is a transient here, since at a better DM they may be.
    if (!bright_pulses_recur(without.series, without.train) && !transients_recur(downsampled(series, factor), period))
        return without;
    Whitened with = whitened_by_rest(series, factor, period, true);
    const bool keeps = with.train.snr > alike * without.train.snr && bright_pulses_recur(with.series, with.train);
    return keeps ? std::move(with) : std::move(without);
}

// The best train at periods that drift from `best` by up to `reach` bins, in ever finer steps as the pulse narrows.
PulseTrain sharpened(std::span<const float> series, PulseTrain best, double reach) {
    constexpr int steps = 3;
    for (reach = std::max(reach, best.width);; reach /= steps) {
        const double period = best.period;
        for (int step = -steps; step <= steps; ++step)
            if (step != 0) {
                const double drift = reach * step / steps / to_double(series.size());
                const PulseTrain train = Profile(series, period * (1 + drift)).best_train();
                best = train.snr > best.snr ? train : best;
            }
        if (reach / steps < best.width / 2)
            return best;
    }
}

// The best train at any whole fraction of the period that has room for the pulse.
PulseTrain best_fraction(std::span<const float> series, const PulseTrain& train) {
    const Profile profile(series, train.period);
    PulseTrain best = train;
    for (std::size_t parts = 2; to_double(parts) * std::max(train.width, 2.0) <= train.period; ++parts) {
        const PulseTrain other = profile.divided(parts).best_train();
        best = other.snr > best.snr ? other : best;
    }
    return best;
}

// In standard deviations, how much brighter the brightest of every `count` turns is than the others. The turns' own
// scatter is the measure, so a source that varies at random does not stand out.
double alternation_of(std::span<const double> turns, std::size_t count) {
    constexpr double max_ratio = 0.7; // of the others' brightness; sampling makes smaller differences
    std::vector<double> sums(count);
    std::vector<double> squares(count);
    const std::size_t cycles = turns.size() / count;
    for (std::size_t cycle = 0; cycle < cycles; ++cycle)
        for (std::size_t i = 0; i < count; ++i) {
            sums[i] += turns[cycle * count + i];
            squares[i] += turns[cycle * count + i] * turns[cycle * count + i];
        }
    const auto brightest = static_cast<std::size_t>(std::ranges::max_element(sums) - sums.begin());
    const double each = to_double(cycles);
    const double others = to_double(count - 1);
    const auto variance_of = [&](std::size_t i) { return (squares[i] - sums[i] * sums[i] / each) / (each - 1); };
    double others_sum = 0;
    double others_variance = 0;
    for (std::size_t i = 0; i < count; ++i)
        if (i != brightest) {
            others_sum += sums[i] / others;
            others_variance += variance_of(i) / others;
        }
    if (others_sum > max_ratio * sums[brightest])
        return 0;
    const double variance =
        std::max({variance_of(brightest), others_variance, 1.0}) + std::max(others_variance, 1.0) / others;
    return (sums[brightest] - others_sum) / std::sqrt(each * variance);
}

// How many of the train's turns make one of the source's.
std::size_t best_multiple(std::span<const float> series, PulseTrain train) {
    constexpr std::size_t largest = 32;
    constexpr std::size_t min_cycles = 3;
    train.start += train.period - 0.25;
    train.width += 0.5;
    const std::vector<double> turns = turn_snrs(series, train);
    std::size_t best = 1;
    double best_sigmas = 5;
    for (std::size_t count = 2; count <= std::min(largest, turns.size() / min_cycles); ++count)
        if (const double sigmas = alternation_of(turns, count); sigmas > best_sigmas)
            std::tie(best, best_sigmas) = std::pair(count, sigmas);
    // With a bright source, a multiple of the right count can stand out as well by chance.
    for (std::size_t count = 2; count < best; ++count)
        if (best % count == 0 && alternation_of(turns, count) > 0.9 * best_sigmas)
            return count;
    return best;
}

} // namespace

std::vector<float> TrainFit::prepared(std::span<const float> series) const {
    std::vector<float> values = downsampled(series, factor);
    clean_around_source(values, train.period, has_bright_pulses);
    return SeriesTransform(values).whiten(noise).series();
}

double TrainFit::snr_in(std::span<const float> series) const {
    return std::min(whitened_for(series, factor, train.period).train.snr,
                    Profile(prepared(series), train.period).best_train().snr);
}

double TrainFit::snr_with_giants(std::span<const float> series, std::vector<std::vector<float>> beside) const {
    for (std::vector<float>& other : beside)
        other = downsampled(other, factor);
    std::vector<float> all =
        SeriesTransform(giant_pulses(downsampled(series, factor), beside, train)).whiten(noise).series();
    add_to(all, prepared(series));
    return std::max(train.snr, Profile(all, train.period).best_train().snr);
}

TrainFit fit_train(std::span<const float> series, const PulseTrain& near, std::size_t fold_bins) {
    constexpr int max_rounds = 3;
    std::size_t factor = 1;
    Whitened own;
    double whitened_period = 0;
    const auto start_from = [&](PulseTrain train) {
        // From two to four times the bins that the search had.
        factor = std::bit_floor(std::max<std::size_t>(static_cast<std::size_t>(train.period) / (2 * fold_bins), 1));
        train = train.scaled(1 / to_double(factor));
        whitened_period = train.period;
        own = whitened_for(series, factor, whitened_period);
        own.train = sharpened(own.series, own.train, train.width);
    };
    start_from(near);
    for (bool was_multiplied = false;;
         was_multiplied = true) { // a multiple may have fractions that its part had no room for
        PulseTrain fundamental = best_fraction(own.series, own.train);
        const std::size_t multiple = best_multiple(own.series, fundamental);
        fundamental.period *= to_double(multiple);
        if (std::abs(fundamental.period / own.train.period - 1) < 1e-9)
            break;
        start_from(fundamental.scaled(to_double(factor)));
        if (multiple == 1 || was_multiplied)
            break;
    }

    const auto timing_of_own = [&] {
        Timing timing = time_pulses(own.series, own.train);
        const double scale = to_double(factor);
        timing.period = period_of_best_repeats(series, timing.period * scale, own.train.width * scale) / scale;
        return timing;
    };
    Timing timing = timing_of_own();
    // Subtracting the source at an inexact period leaves some of it in the noise, with about this S/N.
    const auto left_snr = [&] {
        const double drift = std::abs(timing.period / whitened_period - 1) * to_double(own.series.size());
        return own.train.snr * std::min(drift / timing.deviation / 5, 1.0);
    };
    for (int round = 0; round < max_rounds && left_snr() > (has_many_turns(own.series, timing.period) ? 10 : 2);
         ++round) {
        whitened_period = timing.period;
        own = own.has_bright_pulses ? whitened_by_rest(series, factor, whitened_period, true)
                                    : whitened_for(series, factor, whitened_period);
        timing = timing_of_own();
    }
    // A boxcar's best period is not quite the Gaussian's.
    PulseTrain train = Profile(own.series, timing.period).best_train();
    train.snr = std::max(train.snr, own.train.snr);
    return {factor, train, timing, train.snr - unsteady_snr(own.series, train), own.has_bright_pulses, own.noise};
}

} // namespace ozma::dispersed
