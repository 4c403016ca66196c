#include "pipeline/stages/fourier/pulsars.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/fold/kinship.hpp"
#include "pipeline/stages/fourier/pulsar_fit.hpp"

#include <numbers>

namespace ozma::dispersed {
namespace {

constexpr double bright_snr = 50;
constexpr std::size_t max_subtracted = 4;

bool has_period_among(const DmPlan& plan, const Periodic& source, std::span<const Periodic> others) {
    return std::ranges::any_of(others, [&](const Periodic& other) { return have_one_period(plan, source, other); });
}

// One row for each source.
struct Rows {
    // Adds a source, unless a stronger one is the same. Of a fast fold and a fit of harmonics that are about as strong,
    // the fold is kept, since it deals better with pulses that vary.
    void add(Periodic source) {
        const auto strength = [](const Periodic& one) {
            return one.snr * (one.orbit && !is_accelerated(one) ? 0.8 : 1);
        };
        for (Periodic& other : all)
            if (strength(other) >= strength(source) && stands_for(other, source)) {
                other.members += source.members;
                return;
            }
        const auto is_same = [&](const Periodic& other) {
            return strength(other) < strength(source) && stands_for(source, other);
        };
        for (const Periodic& other : all)
            source.members += is_same(other) ? other.members : 0;
        std::erase_if(all, is_same);
        all.push_back(source);
    }

    // Only the Fourier search's rows have an orbit.
    [[nodiscard]] bool stands_for(const Periodic& stronger, const Periodic& weaker) const {
        if (!has_period_among(plan, stronger, weaker.orbit ? out_of_spectra : out_of_folds))
            return are_one_source(plan, stronger, weaker);
        return have_one_period(plan, stronger, weaker) || is_remnant(plan, weaker, stronger) ||
               (stronger.is_undispersed && weaker.is_undispersed && are_one_source(plan, stronger, weaker));
    }

    [[nodiscard]] std::vector<Periodic> with(std::span<const Periodic> folded) const {
        Rows joined = *this;
        joined.out_of_folds.insert(joined.out_of_folds.end(), folded.begin(), folded.end());
        for (const Periodic& source : folded)
            joined.add(source);
        joined.all.resize(std::min(joined.all.size(), max_sources));
        return joined.all;
    }

    const DmPlan& plan;
    std::vector<Periodic> all{};
    std::vector<Periodic> out_of_spectra{}; // the sources that were subtracted before the Fourier search found the rest
    std::vector<Periodic> out_of_folds{};   // and before folding did
};

// Drops the crossings that fade without the newest of the known lines, and returns how many.
std::size_t drop_faded(std::vector<FourierCrossing>& crossings, const KnownLines& known, const FourierTrials& trials) {
    for (FourierCrossing& crossing : crossings)
        known.strike_from(crossing);
    return std::erase_if(crossings, [&](const FourierCrossing& crossing) {
        return crossing.log_chance > trials.log_chance(crossing.powers.size());
    });
}

// `measure` takes the best crossing, the known lines and the sources that it has given. It returns nothing for a false
// crossing.
template <typename Measure>
void sift(const FourierTrials& trials, std::vector<FourierCrossing> crossings, Measure measure, Rows& rows) {
    KnownLines known;
    std::vector<Periodic> given;
    for (std::size_t fits = 0; !crossings.empty() && rows.all.size() < max_sources && fits < max_fits; ++fits) {
        const auto place = std::ranges::min_element(crossings, {}, &FourierCrossing::log_chance);
        const FourierCrossing best = *place;
        crossings.erase(place);
        std::optional<MeasuredPulsar> found = measure(best, known, given);
        if (!found)
            continue;
        known.add(found->fit.spin, found->fit.powers);
        found->source.members += drop_faded(crossings, known, trials);
        rows.add(given.emplace_back(found->source));
    }
}

Spin spin_of(const DmPlan& plan, const Periodic& source) {
    const Orbit orbit = source.orbit.value_or(Orbit{});
    const double bend = orbit.bend.value_or(0);
    return Spin{1, -orbit.drift, -bend}.times(to_double(plan.band.samples) / source.period / (1 + bend / 40));
}

// A pulse's power, half its squared S/N, is shared by about 0.35 / duty harmonics. The sidelobes of each exceed half of
// the noise's power for this many bins on either side.
double sidelobe_bins(const Periodic& source) {
    return 1 + source.snr / std::sqrt(std::max(0.35 * source.period / source.width, 1.0)) / std::numbers::pi;
}

// Then its higher harmonics are aliased, to frequencies that are no multiples of its own.
bool is_unresolved(const DmPlan& plan, const Periodic& source, std::size_t octave) {
    return !source.is_undispersed && source.width < 4 * to_double(plan.octaves[octave].bin);
}

// Bright sources, and how they are subtracted.
class Subtraction {
public:
    Subtraction(const DedispersionTables& tables, const FourierSearch& search)
        : search_(search), plan_(search.trials().plan()), dms_(plan_, tables, plan_.fourier->trials, 1) {}

    // Adds the brightest of the rows that `needs` picks and that it lacks. Returns whether there were any.
    template <typename Needs>
    bool add(std::vector<Periodic> rows, Needs needs) {
        const std::size_t before = rows_.size();
        std::ranges::stable_sort(rows, std::greater{}, &Periodic::snr);
        for (const Periodic& row : rows)
            if (rows_.size() < max_subtracted && row.snr > bright_snr && needs(row) &&
                !has_period_among(plan_, row, rows_))
                fit(row);
        return rows_.size() > before;
    }

    // The search's own spectrum has lost a bright source's strongest pulses as bursts, and takes its sidelobes for
    // noise. This measures the S/N and the width without those faults.
    void measure_again(Periodic& row) const {
        const Timed timed("pulsar: bright sources");
        const std::size_t trial = trial_of(row);
        std::vector<float> rest;
        const RunSeries series = search_.series_of(trial, rest);
        const std::vector<float> whole = rest;
        BrightSource(series, spin_of(plan_, row), row.width / row.period).subtract_from(series);
        const SpinFit fit = fit_spin({plan_, plan_.fourier->trials[trial].octave, whole, rest}, spin_of(plan_, row),
                                     *plan_.fourier, [](const Spin&, double) { return false; });
        if (const double width = fit.boxcar_width * row.period; fit.boxcar_snr > row.snr) {
            row.gamma_shape *= width / row.width;
            row.width = width;
            row.snr = fit.boxcar_snr;
        }
    }

    [[nodiscard]] std::size_t trial_of(const Periodic& row) const { return dms_.nearest(row.dm); }
    [[nodiscard]] const std::vector<Periodic>& rows() const { return rows_; }
    [[nodiscard]] std::span<const BrightSource> sources() const { return sources_; }

private:
    // The earlier sources were fitted with the new one still in the series.
    void fit(const Periodic& row) {
        const Timed timed("pulsar: bright sources");
        std::vector<float> values;
        const RunSeries series = search_.series_of(trial_of(row), values);
        subtract_all(sources_, series);
        sources_.emplace_back(series, spin_of(plan_, row), row.width / row.period);
        rows_.push_back(row);
        for (std::size_t i = 0; sources_.size() > 1 && i < sources_.size(); ++i) {
            std::vector<BrightSource> others = sources_;
            others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
            const RunSeries own = search_.series_of(trial_of(rows_[i]), values);
            subtract_all(others, own);
            sources_[i].refit(own);
        }
    }

    const FourierSearch& search_;
    const DmPlan& plan_;
    DmSearch dms_;
    std::vector<Periodic> rows_;
    std::vector<BrightSource> sources_; // [row]
};

class PulsarSifter {
public:
    PulsarSifter(const DedispersionTables& tables, const FourierSearch& search)
        : tables_(tables), search_(search), plan_(search.trials().plan()), bright_(tables, search), rows_{plan_} {}

    std::vector<Periodic> run(const std::vector<FourierCrossing>& crossings, const FoldedSources& folded_sources) {
        sift_rest(crossings);
        const std::vector<Periodic> folded = fold(folded_sources);
        // The first search may have missed a bright source beside a brighter one.
        for (int round = 0;
             round < 2 && bright_.add(rows_.with(folded), [&](const Periodic& row) { return hides(row); }); ++round) {
            rows_.out_of_spectra = bright_.rows();
            std::erase_if(rows_.all,
                          [&](const Periodic& row) { return !has_period_among(plan_, row, bright_.rows()); });
            sift_rest(search_again(crossings));
            std::erase_if(rows_.all, [&](const Periodic& row) { return is_in_remains(row); });
        }
        std::vector<Periodic> sources = rows_.with(folded);
        PulsarFitter fitter(tables_, search_, {}, search_.threads());
        const std::vector<Periodic> as_fitted = sources;
        for (Periodic& source : sources) {
            if (!source.orbit)
                source.orbit = fitter.orbit_at(source);
            for (const Periodic& other : as_fitted)
                source.is_undispersed = source.is_undispersed || is_sideband_of(plan_, source, other);
        }
        return sources;
    }

private:
    void sift_rest(std::vector<FourierCrossing> crossings) {
        const Timed timed("pulsar: sifting");
        PulsarFitter fitter(tables_, search_, bright_.sources(), search_.threads());
        sift(
            search_.trials(), std::move(crossings),
            [&](const auto&... arguments) { return fitter.measure(arguments...); }, rows_);
    }

    // Folding subtracts sources by itself, but only those that its bins resolve.
    std::vector<Periodic> fold(const FoldedSources& folded_sources) {
        if (!plan_.folded_period)
            return {};
        Subtraction fast(tables_, search_);
        const auto is_too_fast = [&](const Periodic& row) {
            return row.snr > bright_snr && row.period < plan_.folded_period->low &&
                   is_unresolved(plan_, row, plan_.folded_octave);
        };
        for (Periodic& row : rows_.all)
            if (is_too_fast(row))
                fast.measure_again(row);
        if (!fast.add(rows_.all, is_too_fast))
            return folded_sources({});
        rows_.out_of_folds = fast.rows();
        return folded_sources([&](std::span<float> values) {
            subtract_all(fast.sources(), {plan_, plan_.folded_octave, values});
        });
    }

    [[nodiscard]] bool is_aliased(const Periodic& row) const {
        return row.snr > 2 * bright_snr &&
               is_unresolved(plan_, row, plan_.fourier->trials[bright_.trial_of(row)].octave);
    }

    // Whether a source covers enough of the spectrum to be worth a second search. Ordinary mains does not.
    [[nodiscard]] bool hides(const Periodic& row) const {
        constexpr double harmless_fraction = 0.04;
        return 2 * sidelobe_bins(row) > harmless_fraction * spin_of(plan_, row).r || is_aliased(row);
    }

    // A source that varies leaves bumps of noise between its harmonics, too narrow for the whitening to follow. They
    // reach an S/N of about 9.
    [[nodiscard]] bool is_in_remains(const Periodic& row) const {
        constexpr double least_snr = 10;
        for (std::size_t i = 0; i < bright_.rows().size(); ++i)
            if (bright_.sources()[i].varies() && row.snr < least_snr && row.period > bright_.rows()[i].width / 2)
                return true;
        return false;
    }

    // The highest frequency in any sum that starts among the bright sources' harmonics.
    [[nodiscard]] double reach() const {
        double r = 0;
        for (const Periodic& row : bright_.rows())
            r = std::max(r, is_aliased(row) ? Interval{}.high
                                            : 2 * to_double(plan_.band.samples) / row.width + sidelobe_bins(row));
        return r * to_double(plan_.fourier->harmonics);
    }

    // Beyond the reach, the first search's crossings stand, less any harmonics that the sources have even there.
    [[nodiscard]] std::vector<FourierCrossing> search_again(std::vector<FourierCrossing> crossings) const {
        constexpr std::size_t harmonics = 256;
        const double highest_r = reach();
        std::erase_if(crossings, [&](const FourierCrossing& one) {
            return one.spin.r * to_double(one.powers.size()) < highest_r;
        });
        KnownLines known;
        for (const Periodic& row : std::span(bright_.rows()).first(crossings.empty() ? 0 : bright_.rows().size())) {
            const Harmonics own(search_.spectrum_of(bright_.trial_of(row), {}), spin_of(plan_, row), harmonics,
                                [](const Spin&, double) { return false; });
            known.add(own.spin(), own.powers());
            drop_faded(crossings, known, search_.trials());
        }
        std::ranges::move(search_.scan_without(bright_.sources(), highest_r), std::back_inserter(crossings));
        return crossings;
    }

    const DedispersionTables& tables_;
    const FourierSearch& search_;
    const DmPlan& plan_;
    Subtraction bright_;
    Rows rows_; // of the Fourier search
};

} // namespace

std::vector<Periodic> refined_pulsars(const DedispersionTables& tables, const FourierSearch& search,
                                      const std::vector<FourierCrossing>& crossings,
                                      const FoldedSources& folded_sources) {
    return PulsarSifter(tables, search).run(crossings, folded_sources);
}

std::vector<Periodic> unrefined_pulsars(const FourierTrials& trials, double gamma_shape,
                                        std::vector<FourierCrossing> crossings, std::span<const Periodic> folded) {
    Rows rows{trials.plan()};
    const auto measure = [&](const FourierCrossing& crossing, const auto&... /*known*/) {
        return std::optional(as_it_crossed(trials.plan(), gamma_shape, crossing));
    };
    sift(trials, std::move(crossings), measure, rows);
    for (const Periodic& source : folded)
        rows.add(source);
    rows.all.resize(std::min(rows.all.size(), max_sources));
    return rows.all;
}

} // namespace ozma::dispersed
