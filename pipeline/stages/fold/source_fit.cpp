#include "pipeline/stages/fold/source_fit.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/fold/dm_search.hpp"

namespace ozma::dispersed {
namespace {

// Keeps references to its arguments.
DmResponse response_of(const TrainFit& fit, const FoldedSeries& series, std::size_t octave_bin) {
    const double bin = to_double(octave_bin * fit.factor);
    return {{.period = fit.timing.period * bin,
             .deviation = fit.timing.deviation * bin,
             .centre_error = fit.timing.centre_error * bin,
             .curvature = fit.timing.curvature / (bin * bin)},
            fit.train.snr,
            [&](std::size_t trial) { return template_sum(fit.prepared(series.read(trial)), fit.timing); },
            [&](std::size_t trial) { return fit.snr_in(series.read(trial)); }};
}

} // namespace

Periodic periodic_of(const DmPlan& plan, double gamma_shape, std::size_t trial, const PulseTrain& train) {
    const Octave& octave = plan.octaves[plan.folded_octave];
    const PulseTrain own = train.scaled(to_double(octave.bin));
    Periodic source{.period = own.period,
                    .time = own.start + own.width / 2,
                    .width = own.width,
                    .dm = octave.trials[trial].dm,
                    .snr = train.snr,
                    .gamma_shape = gamma_shape * to_double(octave.bins) * train.width / train.period,
                    .dm_trial = trial};
    source.is_undispersed = is_near_dm_0(plan, source, to_double(octave.bin));
    return source;
}

SourceFit fit_source(const DmPlan& plan, const DedispersionTables& tables, const FoldedSeries& series,
                     std::size_t trial, TrainFit fit, std::size_t threads) {
    constexpr int max_rounds = 3;
    const Octave& octave = plan.octaves[plan.folded_octave];
    std::vector<OctaveTrial> trials;
    while (trials.size() < octave.trials.size())
        trials.push_back({plan.folded_octave, trials.size()});
    const DmSearch search(plan, tables, std::move(trials), threads);
    const bool has_dms = search.has_dms();
    std::vector<TrialSum> sums;
    for (int round = 0; has_dms && round < max_rounds; ++round) {
        std::size_t best = trial;
        sums = search.climb(best, response_of(fit, series, octave.bin));
        if (best == trial)
            break;
        TrainFit other = fit_train(series.read(best), fit.train.scaled(to_double(fit.factor)), plan.fold_bins);
        if (other.train.snr <= fit.train.snr)
            break;
        // The sums stand unless the pulse has become much narrower.
        const bool is_like = other.train.snr < 1.1 * fit.train.snr;
        std::tie(trial, fit) = std::pair(best, std::move(other));
        if (is_like)
            break;
    }

    Periodic source =
        periodic_of(plan, series.gamma_shape / fit.noise.white, trial, fit.train.scaled(to_double(fit.factor)));
    source.period_error = fit.timing.period_error * to_double(octave.bin * fit.factor);
    search.conclude(source, sums, response_of(fit, series, octave.bin));
    if (fit.has_bright_pulses) {
        std::vector<std::vector<float>> beside;
        for (const double widths : {-2.0, 2.0})
            if (has_dms)
                beside.push_back(series.read(search.nearest(source.dm + widths * source.width / plan.band.sweep)));
        source.snr = fit.snr_with_giants(series.read(trial), std::move(beside));
    }
    return {source, fit.has_bright_pulses};
}

} // namespace ozma::dispersed
