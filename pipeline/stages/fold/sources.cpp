#include "pipeline/stages/fold/sources.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/fold/kinship.hpp"
#include "pipeline/stages/fold/source_fit.hpp"
#include "pipeline/stages/fold/subtraction.hpp"

#include <map>

namespace ozma::dispersed {
namespace {

class SourceSifter {
public:
    SourceSifter(const DmPlan& plan, const DedispersionTables& tables, const FoldedSeries& series, std::size_t threads)
        : plan_(plan), tables_(tables), series_(series), threads_(threads), scan_(plan, series.gamma_shape),
          subtracted_(plan.fold_trials()) {}

    std::vector<Periodic> sift(std::vector<FoldCrossing> crossings) {
        if (series_.lack_sources)
            drop_faded(crossings, {.snr = Interval{}.high});
        std::vector<Periodic> sources;
        for (std::size_t fits = 0; !crossings.empty() && sources.size() < max_sources && fits < max_fits; ++fits) {
            const auto place =
                std::ranges::max_element(crossings, {}, [](const FoldCrossing& one) { return one.train.snr; });
            const FoldCrossing best = *place;
            const std::size_t before = crossings.size();
            crossings.erase(place);
            const std::optional<SourceFit> fit = refined(best);
            const Periodic own = fit ? fit->source : source_of(best);
            std::erase_if(crossings, [&](const FoldCrossing& crossing) {
                const Periodic other = source_of(crossing);
                return is_ratio(other.period, own.period, 1, drift_tolerance(plan_, other, own));
            });
            if (!fit)
                continue;
            (own.snr > far_reaching_snr ? bright_ : faint_).push_back(*fit);
            drop_faded(crossings, own);
            auto source =
                std::ranges::find_if(sources, [&](const Periodic& one) { return is_remnant(plan_, own, one); });
            if (source == sources.end()) {
                source = sources.insert(source, own);
                source->members = 0;
            }
            source->members += before - crossings.size();
        }
        return sources;
    }

private:
    [[nodiscard]] PulseTrain train_of(const FoldCrossing& crossing) const {
        return crossing.train.scaled(to_double(scan_.ranges()[crossing.range].factor));
    }
    [[nodiscard]] Periodic source_of(const FoldCrossing& crossing) const {
        return periodic_of(plan_, series_.gamma_shape, crossing.trial, train_of(crossing));
    }

    // Whether a source adds to the fold at another's period, or to a fold beside that.
    [[nodiscard]] bool reaches(const Periodic& source, const Periodic& other) const {
        constexpr double sidelobes = 4;
        return is_ratio(other.period, source.period, simple_factor, sidelobes * drift_tolerance(plan_, source, other));
    }

    void subtract(const SourceFit& fit, std::span<float> values) const {
        subtract_source(values, fit.source.period / to_double(plan_.octaves[plan_.folded_octave].bin),
                        fit.has_bright_pulses);
    }

    // A trial's series without the bright sources, nor the faint ones that `is_near` picks. Those are subtracted only
    // where they matter, since each subtraction also takes a little of every other source.
    template <typename IsNear>
    std::vector<float> remaining(std::size_t trial, IsNear is_near) {
        std::vector<float> values = series_.read(trial);
        if (std::size_t& done = subtracted_[trial]; done < bright_.size()) {
            for (; done < bright_.size(); ++done)
                subtract(bright_[done], values);
            series_.write(trial, values);
        }
        for (const SourceFit& fit : faint_)
            if (is_near(fit.source))
                subtract(fit, values);
        return values;
    }

    // Empty if the crossing does not stand up to an exact fold.
    std::optional<SourceFit> refined(const FoldCrossing& crossing) {
        const Periodic rough = source_of(crossing);
        const auto read = [&](std::size_t trial) {
            return remaining(trial, [&](const Periodic& source) { return reaches(source, rough); });
        };
        TrainFit fit = fit_train(read(crossing.trial), train_of(crossing), plan_.fold_bins);
        // A fit that has moved to another period, or has lost most of its S/N, has had more ways to find noise.
        const bool is_like =
            std::abs(fit.period() / train_of(crossing).period - 1) < 0.1 && fit.train.snr > crossing.train.snr / 2;
        if (fit.steady_snr < crossing.limit + (is_like ? -exact_fold_margin : 0))
            return std::nullopt;
        return fit_source(plan_, tables_, {read, {}, series_.gamma_shape}, crossing.trial, std::move(fit), threads_);
    }

    // Folds again wherever the newest source may have made the crossing. A crossing that was fitted is at its own
    // source's period already.
    void drop_faded(std::vector<FoldCrossing>& crossings, const Periodic& newest) {
        const Timed timed("folding: sifting");
        std::map<std::size_t, std::vector<FoldCrossing*>> by_trial;
        for (FoldCrossing& crossing : crossings)
            if (!crossing.is_fitted && (newest.snr > far_reaching_snr || reaches(newest, source_of(crossing))))
                by_trial[crossing.trial].push_back(&crossing);
        const std::vector<std::pair<std::size_t, std::vector<FoldCrossing*>>> trials(by_trial.begin(), by_trial.end());
        run_all(trials.size(), threads_, [&](std::size_t index) {
            const std::vector<FoldCrossing*>& own = trials[index].second;
            const SeriesTransform whitened = scan_.whitened(remaining(trials[index].first, [&](const Periodic& source) {
                return std::ranges::any_of(own, [&](FoldCrossing* one) { return reaches(source, source_of(*one)); });
            }));
            std::vector<float> values;
            for (std::size_t i = 0; i < own.size(); ++i) {
                FoldCrossing& crossing = *own[i];
                if (i == 0 || crossing.range != own[i - 1]->range)
                    values = whitened.series(scan_.ranges()[crossing.range].factor);
                const double left = Profile(values, crossing.train.period).best_train().snr;
                crossing.train.snr = left < std::min(crossing.limit, crossing.train.snr - 0.15) ? 0 : left;
            }
        });
        std::erase_if(crossings, [](const FoldCrossing& crossing) { return crossing.train.snr == 0; });
    }

    const DmPlan& plan_;
    const DedispersionTables& tables_;
    const FoldedSeries& series_;
    std::size_t threads_;
    FoldScan scan_;
    std::vector<SourceFit> bright_;
    std::vector<SourceFit> faint_;
    std::vector<std::size_t> subtracted_; // [trial]: how many of the bright sources its series has lost
};

} // namespace

std::vector<Periodic> refined_sources(const DmPlan& plan, const DedispersionTables& tables, const FoldedSeries& series,
                                      std::vector<FoldCrossing> crossings, std::size_t threads) {
    const Timed timed("folding: fitting sources");
    if (crossings.empty())
        return {};
    return SourceSifter(plan, tables, series, threads).sift(std::move(crossings));
}

std::vector<Periodic> unrefined_sources(const DmPlan& plan, double gamma_shape, std::vector<FoldCrossing> crossings) {
    const FoldScan scan(plan, gamma_shape);
    std::ranges::stable_sort(crossings, std::greater{}, [](const FoldCrossing& one) { return one.train.snr; });
    std::vector<Periodic> sources;
    for (const FoldCrossing& crossing : crossings) {
        const Periodic found = periodic_of(plan, gamma_shape, crossing.trial,
                                           crossing.train.scaled(to_double(scan.ranges()[crossing.range].factor)));
        if (sources.size() < max_sources && std::ranges::none_of(sources, [&](const Periodic& source) {
                return is_ratio(found.period, source.period, simple_factor, drift_tolerance(plan, found, source));
            }))
            sources.push_back(found);
    }
    return sources;
}

} // namespace ozma::dispersed
