#include "pipeline/stages/fold/source_fit.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/stages/fold/dm_fit.hpp"

#include <array>
#include <map>
#include <numbers>

namespace ozma::dispersed {
namespace {

std::size_t nearest_trial(const Octave& octave, double dm) {
    const auto nearest =
        std::ranges::min_element(octave.trials, {}, [&](const Trial& trial) { return std::abs(trial.dm - dm); });
    return static_cast<std::size_t>(nearest - octave.trials.begin());
}

// The fraction of its S/N that a Gaussian keeps if it is smeared evenly over `sweep`, from its harmonics.
double kept_fraction(const Timing& timing, double sweep) {
    double whole = 0;
    double kept = 0;
    for (double harmonic = 1; harmonic == 1 || harmonic * timing.deviation < timing.period / 2; ++harmonic) {
        const double angle = std::numbers::pi * harmonic / timing.period;
        const double power = std::exp(-std::pow(2 * angle * timing.deviation, 2));
        whole += power;
        kept += sweep > 0 ? power * std::pow(std::sin(angle * sweep) / (angle * sweep), 2) : power;
    }
    return std::sqrt(kept / whole);
}

// Whether a DM is too low to be told from 0, in a search whose highest can be. Without an error, the sweep decides.
bool is_near_dm_0(const DmPlan& plan, const Periodic& source) {
    const double unresolved = source.width / 4 / plan.band.sweep;
    const double one_bin = to_double(plan.octaves[plan.folded_octave].bin) / plan.band.sweep;
    const double least = source.dm_error
                             ? std::max(std::clamp(unresolved, 2 * *source.dm_error, 4 * *source.dm_error), one_bin)
                             : std::max(unresolved, 2 * one_bin);
    return source.dm < std::max(least, plan.min_astrophysical_dm) && plan.largest_dm() > 2 * least;
}

// Whether the period is that of the mains, or half of it. Grids keep their frequency to about 0.2%.
bool is_mains(double period_s) {
    return std::ranges::any_of(std::array{50.0, 60.0, 100.0, 120.0},
                               [&](double hz) { return std::abs(period_s * hz - 1) < 0.002; });
}

class DmSearch {
public:
    DmSearch(const DmPlan& plan, const DedispersionTables& tables, const FoldedSeries& series, std::size_t threads)
        : plan_(plan), tables_(tables), octave_(plan.octaves[plan.folded_octave]), series_(series), threads_(threads) {}

    // The template's sums at seven trials around the best one, which `trial` becomes. They reach far enough for noise
    // to hide no peak, and for a bright source no farther than the smear's shape is of no account.
    std::vector<TrialSum> climb(std::size_t& trial, const TrainFit& fit) const {
        constexpr int each_side = 3;
        constexpr int max_moves = 32;
        const std::size_t next = trial + 1 < octave_.trials.size() ? trial + 1 : trial - 1;
        const double trial_sweep = std::abs(octave_.trials[next].dm - octave_.trials[trial].dm) * plan_.band.sweep;
        const double sweep = fit.timing.deviation * bin_of(fit) * std::sqrt(std::min(1.0, 20 / fit.train.snr));
        const auto stride = static_cast<std::size_t>(
            std::clamp(std::round(sweep / trial_sweep), 1.0, std::max(to_double(octave_.trials.size() / 4), 1.0)));
        std::map<std::size_t, double> sums;
        std::vector<std::size_t> near;
        for (int move = 0; move < max_moves; ++move) {
            near.clear();
            for (int step = -each_side; step <= each_side; ++step)
                near.push_back(static_cast<std::size_t>(std::clamp(to_double(trial) + step * to_double(stride), 0.0,
                                                                   to_double(octave_.trials.size() - 1))));
            near.erase(std::unique(near.begin(), near.end()), near.end());
            std::vector<std::size_t> missing;
            std::ranges::copy_if(near, std::back_inserter(missing),
                                 [&](std::size_t one) { return sums.try_emplace(one).second; });
            run_all(missing.size(), threads_, [&](std::size_t i) {
                sums.at(missing[i]) = template_sum(fit.prepared(series_.read(missing[i])), fit.timing);
            });
            const std::size_t best = std::ranges::max(near, {}, [&](std::size_t one) { return sums.at(one); });
            if (!(sums.at(best) > sums.at(trial)))
                break;
            trial = best;
        }
        std::vector<TrialSum> around;
        for (const std::size_t one : near)
            around.push_back({smear_of(plan_, tables_, one), sums.at(one)});
        return around;
    }

    void set_dm(Periodic& source, std::span<const TrialSum> sums, const TrainFit& fit) const {
        const double variance = sweep_variance(plan_.band);
        const double bin = bin_of(fit);
        // A pulse is itself noise, which counts where it is not faint beside the receiver's. Its flanks have half its
        // power.
        const double own_noise = 1 + source.snr / std::sqrt(source.gamma_shape) / 2;
        const double error = own_noise * fit.timing.centre_error * bin / std::sqrt(variance);
        const double step = (sums.back().smear.dm - sums.front().smear.dm) / to_double(sums.size() - 1);
        const std::optional<DmPeak> peak =
            peak_of(sums, plan_.band, bin / std::sqrt(fit.timing.curvature), source.period);
        if (!peak) {
            source.dm_error = std::hypot(error, step / std::sqrt(12.0));
            return;
        }
        // A source in a part of the band has a blunter peak. And the law of smearing is rough for pulses that are
        // hardly wider than the series' bins.
        const double sharpness = std::clamp(peak->sharpness, 0.01, 1.0);
        const double rough = 0.005 * std::pow(to_double(octave_.bin), 2) / (fit.timing.deviation * bin);
        source.dm = std::clamp(peak->dm, plan_.dm.low, plan_.dm.high);
        source.dm_error = std::hypot(error / std::sqrt(sharpness), rough / std::sqrt(variance));
    }

    // Whether the source stays too strong at DMs that would smear a dispersed one. A transmitter in a few channels
    // does. So does an undispersed signal, which comes back with each period of sweep.
    [[nodiscard]] bool ignores_dm(const Periodic& source, const TrainFit& fit) const {
        const auto snr_at = [&](double dm) { return fit.snr_in(series_.read(nearest_trial(octave_, dm))); };
        const auto stays_at = [&](double dm) {
            const double offset = octave_.trials[nearest_trial(octave_, dm)].dm - source.dm;
            const double kept = kept_fraction(fit.timing, std::abs(offset) * plan_.band.sweep / bin_of(fit));
            // Noise adds sqrt(2 (1 - kept)) to the difference, and the search for the best phase and width adds a
            // little.
            const double by_noise = kept * source.snr + 2.5 * std::sqrt(2 * (1 - kept)) + 0.5;
            // A source that is bright in a part of the band loses less than is expected.
            const double least = std::max({by_noise, std::max((1 + kept) / 2, 0.7) * source.snr, 0.9 * source.snr - 4});
            return kept < 0.9 && least < source.snr && snr_at(dm) > least;
        };
        const double turn = source.period / plan_.band.sweep; // the DM whose sweep is one period
        const double far = source.dm + (plan_.dm.high - source.dm > source.dm - plan_.dm.low ? turn : -turn);
        if (stays_at(0) || stays_at(far))
            return true;
        if (plan_.dm.low < turn / 2 || far < plan_.dm.low || far > plan_.dm.high)
            return false;
        const double back = snr_at(far);
        return back > source.snr / 2 && back > snr_at((source.dm + far) / 2) + 3;
    }

private:
    [[nodiscard]] double bin_of(const TrainFit& fit) const { return to_double(octave_.bin * fit.factor); }

    const DmPlan& plan_;
    const DedispersionTables& tables_;
    const Octave& octave_;
    const FoldedSeries& series_;
    std::size_t threads_;
};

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
    source.is_undispersed = is_near_dm_0(plan, source);
    return source;
}

SourceFit fit_source(const DmPlan& plan, const DedispersionTables& tables, const FoldedSeries& series,
                     std::size_t trial, TrainFit fit, std::size_t threads) {
    constexpr int max_rounds = 3;
    const Octave& octave = plan.octaves[plan.folded_octave];
    const DmSearch search(plan, tables, series, threads);
    const bool has_dms = octave.trials.size() > 1 && plan.band.sweep > 0;
    std::vector<TrialSum> sums;
    for (int round = 0; has_dms && round < max_rounds; ++round) {
        std::size_t best = trial;
        sums = search.climb(best, fit);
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
    if (has_dms) {
        search.set_dm(source, sums, fit);
        source.is_undispersed = is_near_dm_0(plan, source) || search.ignores_dm(source, fit);
    }
    // The period decides where the DMs cannot.
    if (!source.dm_error || plan.dm.high - plan.dm.low < 10 * *source.dm_error)
        source.is_undispersed = source.is_undispersed || is_mains(source.period * plan.band.sample_s);
    if (fit.has_bright_pulses) {
        std::vector<std::vector<float>> beside;
        for (const double widths : {-2.0, 2.0})
            if (has_dms)
                beside.push_back(
                    series.read(nearest_trial(octave, source.dm + widths * source.width / plan.band.sweep)));
        source.snr = fit.snr_with_giants(series.read(trial), std::move(beside));
    }
    return {source, fit.has_bright_pulses};
}

} // namespace ozma::dispersed
