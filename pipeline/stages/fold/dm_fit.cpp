#include "pipeline/stages/fold/dm_fit.hpp"

#include "pipeline/core/number.hpp"

#include <algorithm>
#include <array>
#include <numbers>

namespace ozma::dispersed {
namespace {

// Follows a sum's terms down to the rows, and notes how many bins later than the series each channel is taken.
// `offset` is the place in the sum of the series' first bin, and `level` the sum's own among the batch's.
void trace_delays(const Tree& tree, const TrialBatch& batch, std::size_t level, const Sum& sum, std::size_t offset,
                  std::size_t row_length, std::span<double> delays) {
    for (const std::uint32_t term : std::span(tree.terms).subspan(sum.first_term, sum.terms)) {
        const std::size_t place = term + offset;
        if (place < tree.rows.back().fresh + row_length) {
            const Row& row = *std::prev(std::ranges::upper_bound(tree.rows, place, {}, &Row::first));
            delays[row.channel] = to_double(place + tree.lag) - to_double(row.fresh);
            continue;
        }
        const std::span<const Sum> parts =
            std::span(tree.sums).subspan(batch.levels[level - 1].first, batch.levels[level - 1].size());
        const Sum& part = *std::prev(std::ranges::upper_bound(parts, place, {}, &Sum::first));
        trace_delays(tree, batch, level - 1, part, place - part.first, row_length, delays);
    }
}

// What a channel of voltages has within itself, at a DM that is 1 from its coherent filter's.
double inner_variance(const Band& band) {
    double variance = 0;
    for (const Channel& channel : band.channels)
        variance += band.stored ? 0 : channel.sweep * channel.sweep / 12 / to_double(band.channels.size());
    return variance;
}

double covariance(std::span<const double> some, std::span<const double> others, std::span<const double> weights) {
    double total = 0;
    std::array<double, 2> means{};
    for (std::size_t i = 0; i < weights.size(); ++i) {
        total += weights[i];
        means[0] += weights[i] * some[i];
        means[1] += weights[i] * others[i];
    }
    double sum = 0;
    for (std::size_t i = 0; i < weights.size(); ++i)
        sum += weights[i] * (some[i] - means[0] / total) * (others[i] - means[1] / total);
    return sum / total;
}

std::vector<double> delays_at_dm_1(const Band& band) {
    std::vector<double> delays(band.channels.size());
    std::ranges::transform(band.channels, delays.begin(), &Channel::delay);
    return delays;
}

// How a template's sum falls with the variance of an even smear, in a series whose mean is subtracted.
struct SmearLaw {
    double deviation = 0;
    double period = 0;

    [[nodiscard]] double kept(double variance) const {
        const double half = std::sqrt(1.5 * std::max(variance, 1e-9)) / deviation;
        const double mean = std::min(std::numbers::sqrt2 / std::numbers::inv_sqrtpi * deviation / period, 0.5);
        return (std::erf(half) / (2 * std::numbers::inv_sqrtpi * half) - mean) / (1 - mean);
    }

    // Noise can raise a sum above its unsmeared value, so the law goes on straight below zero.
    [[nodiscard]] double variance_for(double fraction) const {
        const double small = 1e-3 * deviation * deviation;
        if (fraction > kept(small))
            return small * (1 - fraction) / (1 - kept(small));
        Interval range{small, 1e3 * deviation * deviation};
        for (int step = 0; step < 40; ++step) {
            const double middle = std::sqrt(range.low * range.high);
            (kept(middle) > fraction ? range.low : range.high) = middle;
        }
        return range.low;
    }
};

} // namespace

double sweep_variance(const Band& band) {
    const std::vector<double> delays = delays_at_dm_1(band);
    return covariance(delays, delays, std::vector(delays.size(), 1.0)) + inner_variance(band);
}

TrialSmear smear_of(const DmPlan& plan, const DedispersionTables& tables, OctaveTrial place) {
    const std::size_t trial = place.trial;
    const Octave& octave = plan.octaves[place.octave];
    const Tree& tree = tables.trees[place.octave];
    const TrialBatch& batch =
        *std::ranges::find_if(tree.batches, [&](const TrialBatch& one) { return trial < one.trials.end; });
    const std::vector<double> delays = delays_at_dm_1(plan.band);
    std::vector<double> errors(delays.size());
    trace_delays(tree, batch, batch.levels.size() - 1, tree.series(batch)[trial - batch.trials.first], 0,
                 octave.fresh_bins(), errors);
    const double dm = octave.trials[trial].dm;
    for (std::size_t c = 0; c < errors.size(); ++c)
        errors[c] = errors[c] * to_double(octave.bin) - dm * delays[c];

    const std::vector<double> equal(delays.size(), 1.0);
    const double inner = inner_variance(plan.band);
    const double filter_error = plan.coherent ? plan.coherent->dms[octave.trials[trial].coherent] - dm : 0;
    const double slope = covariance(delays, errors, equal) + inner * filter_error;
    const double moved = slope / sweep_variance(plan.band);
    return {dm + moved, covariance(errors, errors, equal) + inner * filter_error * filter_error - slope * moved};
}

// The measured variances are fitted with the trial's offset in DM from the best trial, and with the smear that it would
// give a source there. The unsmeared sum is not known at first, but matters little.
std::optional<DmPeak> peak_of(std::span<const TrialSum> sums, const Band& band, double deviation, double period) {
    const TrialSum& best = *std::ranges::max_element(sums, {}, &TrialSum::sum);
    const double unit = sweep_variance(band);
    const SmearLaw law{deviation, period};
    std::vector<double> offsets;
    std::vector<double> smears;
    std::vector<double> weights; // the square of the law's slope, roughly
    for (const TrialSum& trial : sums) {
        offsets.push_back(trial.smear.dm - best.smear.dm);
        smears.push_back(unit * offsets.back() * offsets.back() + trial.smear.rounding);
        weights.push_back(std::pow(trial.sum / best.sum, 6));
    }
    const auto both = [&](const std::vector<double>& some, const std::vector<double>& others) {
        return covariance(some, others, weights);
    };
    const double mixed = both(offsets, smears);
    const double product = both(offsets, offsets) * both(smears, smears);
    const double determinant = product - mixed * mixed;
    if (!(determinant > 1e-6 * product))
        return std::nullopt;

    DmPeak peak{best.smear.dm, 1};
    for (int round = 0; round < 3; ++round) {
        const double own = unit * std::pow(peak.dm - best.smear.dm, 2) + best.smear.rounding;
        const double unsmeared = best.sum / std::max(law.kept(peak.sharpness * own), 0.5);
        std::vector<double> measured;
        for (const TrialSum& trial : sums)
            measured.push_back(law.variance_for(trial.sum / unsmeared));
        const double by_smear = both(measured, smears) * both(offsets, offsets) - both(measured, offsets) * mixed;
        const double by_offset = both(measured, offsets) * both(smears, smears) - both(measured, smears) * mixed;
        if (!(by_smear > 0))
            return std::nullopt;
        peak = {best.smear.dm - by_offset / (2 * by_smear * unit), by_smear / determinant};
    }
    return peak;
}

} // namespace ozma::dispersed
