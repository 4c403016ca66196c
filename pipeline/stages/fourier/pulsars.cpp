#include "pipeline/stages/fourier/pulsars.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/fold/dm_search.hpp"
#include "pipeline/stages/fourier/known_lines.hpp"
#include "pipeline/stages/fourier/spin_fit.hpp"

#include <deque>
#include <numeric>
#include <utility>

namespace ozma::dispersed {
namespace {

// The last few spectra that were asked for. Threads may share it.
class RecentSpectra {
public:
    explicit RecentSpectra(const FourierSearch& search) : search_(search) {}

    std::shared_ptr<const SeriesSpectrum> at(std::size_t trial) {
        constexpr std::size_t most = 8;
        std::unique_lock lock(mutex_);
        if (const auto place = std::ranges::find(recent_, trial, &Entry::first); place != recent_.end())
            return place->second;
        lock.unlock();
        auto spectrum = std::make_shared<const SeriesSpectrum>(search_.spectrum_of(trial));
        lock.lock();
        recent_.emplace_front(trial, spectrum);
        recent_.resize(std::min(recent_.size(), most));
        return spectrum;
    }

private:
    using Entry = std::pair<std::size_t, std::shared_ptr<const SeriesSpectrum>>;

    const FourierSearch& search_;
    std::mutex mutex_;
    std::deque<Entry> recent_;
};

Orbit orbit_of(const DmPlan& plan, const SpinFit& fit) {
    return {-fit.spin.z / fit.spin.r, fit.error.z / fit.spin.r,
            plan.fourier->max_bend > 0 ? std::optional(-fit.spin.w / fit.spin.r) : std::nullopt};
}

Periodic source_of(const DmPlan& plan, double gamma_shape, std::size_t trial, const SpinFit& fit) {
    const double samples = to_double(plan.band.samples);
    const double turns = fit.spin.r - fit.spin.w / 40; // at the frequency of the run's middle
    const double period = samples / turns;
    const OctaveTrial place = plan.fourier->trials[trial];
    Periodic source{.period = period,
                    .time = samples / 2 + std::remainder(fit.phase - fit.spin.turns_at(0), 1.0) * period,
                    .width = fit.boxcar_width * period,
                    .dm = plan.dm_of(place),
                    .snr = fit.boxcar_snr,
                    .gamma_shape = gamma_shape * samples * fit.boxcar_width,
                    .dm_trial = trial,
                    .period_error = period * std::hypot(fit.error.r, fit.error.w / 40) / turns,
                    .orbit = orbit_of(plan, fit),
                    .least_sigma = sigma_of(std::min(best_log_chance(fit.powers), -1.0))};
    source.is_undispersed = is_near_dm_0(plan, source, to_double(plan.octaves[place.octave].bin));
    return source;
}

// Whether most of a source's power lies at multiples of 50 or 60 Hz. Over minutes, grids keep their mean to about
// 0.03%.
bool is_mains_harmonics(const DmPlan& plan, const SpinFit& fit) {
    constexpr double tolerance = 3e-4;
    constexpr double highest_multiple = 20;
    const double duration_s = to_double(plan.band.samples) * plan.band.sample_s;
    return std::ranges::any_of(std::array{50 * duration_s, 60 * duration_s}, [&](double mains_r) {
        std::vector<double> others = fit.powers;
        for (std::size_t k = 1; k <= others.size(); ++k)
            if (const double multiple = fit.spin.r * to_double(k) / mains_r;
                multiple < highest_multiple && std::abs(multiple - std::round(multiple)) < tolerance * multiple)
                others[k - 1] = 0;
        return best_log_chance(others) > best_log_chance(fit.powers) / 4;
    });
}

bool is_accelerated(const Periodic& source) {
    return source.orbit && std::abs(source.orbit->drift) > 3 * source.orbit->drift_error;
}

// Whether two rows are of one source: their DMs agree, and their periods are as two whole numbers p and q. A fold at
// the wrong one of those keeps about 1 / sqrt(p q) of the S/N. The periods may differ by what an orbit or the mains'
// wandering allows, and by more if the fainter may be what a fit has left of a bright source.
bool are_one_source(const DmPlan& plan, const Periodic& one, const Periodic& other) {
    constexpr double mains_wander = 2e-3;
    constexpr double orbital_shift = 5e-4; // at 150 km/s
    constexpr double bright_snr = 30;
    constexpr double simple_factor = 16;
    const auto& [fast, slow] =
        std::minmax(one, other, [](const auto& a, const auto& b) { return a.period < b.period; });
    const auto shift_of = [&](const Periodic& source) {
        return (is_accelerated(source) ? std::abs(source.orbit->drift) / 2 : 0) +
               source.width / to_double(plan.band.samples);
    };
    const double ratio = slow.period / fast.period;
    double tolerance = shift_of(one) + shift_of(other);
    if (ratio - 1 < tolerance + 0.2 * fast.period / to_double(plan.band.samples))
        return true;
    const bool are_undispersed = one.is_undispersed && other.is_undispersed;
    if (!are_undispersed && std::abs(one.dm - other.dm) * plan.band.sweep > 2 * (one.width + other.width))
        return false;
    const auto [fainter, brighter] = std::minmax(one.snr, other.snr);
    if (are_undispersed || (brighter > bright_snr && fainter < brighter / 1.5))
        tolerance = std::max(tolerance, are_undispersed ? mains_wander : orbital_shift);
    // A pulse has no harmonics far beyond its period over its width.
    const double highest = std::max(simple_factor, 3 * slow.period / slow.width);
    for (int below = 1; below <= 8; ++below)
        if (const double above = std::round(ratio * below);
            above <= (below == 1 ? highest : simple_factor) &&
            std::abs(ratio * below - above) < std::min(tolerance * above, 0.1))
            return fainter < 1.2 * brighter / std::sqrt(above * below) + 3 || are_undispersed;
    return false;
}

// Adds a source, unless a stronger one is the same. Of a fast fold and a fit of harmonics that are about as strong, the
// fold is kept, since it deals better with pulses that vary. Returns the entry that stands for the source.
Periodic& add_source(const DmPlan& plan, std::vector<Periodic>& sources, Periodic source) {
    const auto strength = [](const Periodic& one) { return one.snr * (one.orbit && !is_accelerated(one) ? 0.8 : 1); };
    for (Periodic& other : sources)
        if (strength(other) >= strength(source) && are_one_source(plan, source, other)) {
            other.members += source.members;
            return other;
        }
    const auto is_same = [&](const Periodic& other) { return are_one_source(plan, source, other); };
    for (const Periodic& other : sources)
        source.members += is_same(other) ? other.members : 0;
    std::erase_if(sources, is_same);
    return sources.emplace_back(source);
}

struct Measured {
    Periodic source;
    SpinFit fit;
};

// `measure` takes the best crossing, the known lines and the sources so far. It returns nothing for a false crossing.
template <typename Measure>
std::vector<Periodic> sift(const DmPlan& plan, std::vector<FourierCrossing> crossings, std::vector<Periodic> folded,
                           Measure measure) {
    constexpr std::size_t max_fits = 4 * max_sources;
    const FourierTrials trials(plan);
    KnownLines known;
    std::vector<Periodic> sources;
    for (std::size_t fits = 0; !crossings.empty() && sources.size() < max_sources && fits < max_fits; ++fits) {
        const auto place = std::ranges::min_element(crossings, {}, &FourierCrossing::log_chance);
        const FourierCrossing best = *place;
        crossings.erase(place);
        std::optional<Measured> found = measure(best, known, sources);
        if (!found)
            continue;
        known.add(found->fit.spin, found->fit.powers);
        for (FourierCrossing& crossing : crossings)
            known.strike_from(crossing);
        found->source.members += std::erase_if(crossings, [&](const FourierCrossing& crossing) {
            return crossing.log_chance > trials.log_chance(crossing.powers.size());
        });
        add_source(plan, sources, found->source);
    }
    for (const Periodic& source : folded)
        add_source(plan, sources, source);
    sources.resize(std::min(sources.size(), max_sources));
    return sources;
}

class PulsarFitter {
public:
    PulsarFitter(const DmPlan& plan, const DedispersionTables& tables, const FourierSearch& search, std::size_t threads)
        : plan_(plan), gamma_shape_(search.gamma_shape()), spectra_(search),
          dms_(plan, tables, plan.fourier->trials, threads) {}

    std::optional<Measured> measure(const FourierCrossing& crossing, const KnownLines& known,
                                    std::span<const Periodic> sources) {
        const Harmonics::IsTaken is_taken = [&](const Spin& spin, double power) {
            return known.account_for(spin, power);
        };
        std::size_t trial = crossing.trial;
        const std::shared_ptr<const SeriesSpectrum> spectrum = spectra_.at(trial);
        // The sidelobes of a very bright line wrap round a block, and so cross where an exact fold has nothing.
        if (best_log_chance(Harmonics(*spectrum, crossing.spin, crossing.powers.size(), is_taken).powers()) >
            crossing.log_chance / 3)
            return std::nullopt;
        SpinFit fit = fit_spin(*spectrum, crossing.spin, *plan_.fourier, is_taken);
        // An uneven pulse, or a source's second pulse, may draw the template away.
        const auto chance_at = [&](const Spin& spin) {
            return best_log_chance(Harmonics(*spectrum, spin, max_harmonics, is_taken).powers());
        };
        const Spin start = chance_at(fit.spin) < chance_at(crossing.spin) ? fit.spin : crossing.spin;
        if (const Spin fundamental = fundamental_of(*spectrum, start, is_taken); fundamental.r != start.r)
            fit = fit_spin(*spectrum, fundamental, *plan_.fourier, is_taken);
        if (!(fit.boxcar_snr > 0))
            return std::nullopt;

        const Periodic rough = source_of(plan_, gamma_shape_, trial, fit);
        if (std::ranges::any_of(sources, [&](const Periodic& other) {
                return other.snr > 1.5 * rough.snr && are_one_source(plan_, rough, other);
            }))
            return Measured{rough, fit};
        const std::vector<TrialSum> sums = climb(trial, fit, is_taken);
        Periodic source = source_of(plan_, gamma_shape_, trial, fit);
        source.snr = fit.snr; // as the response has it
        dms_.conclude(source, sums, response_of(fit));
        source.snr = fit.boxcar_snr;
        if (plan_.fourier->zero_dm && template_snr(*spectra_.at(plan_.fourier_trials()), fit) > 1.1 * fit.snr + 1)
            source.is_undispersed = true;
        // Away from DM 0, what is left of the mains peaks at many DMs.
        if (plan_.dm.low > 0 || plan_.dm.high < 0 || source.dm < 10 * source.dm_error.value_or(source.dm))
            source.is_undispersed = source.is_undispersed || is_mains_harmonics(plan_, fit);
        source.least_sigma = std::max(source.least_sigma, sigma_of(crossing.log_chance));
        return Measured{source, fit};
    }

    // For a source that fast folding has found.
    Orbit orbit_at(const Periodic& source) {
        const Spin steady{to_double(plan_.band.samples) / source.period};
        return orbit_of(plan_, fit_spin(*spectra_.at(dms_.nearest(source.dm)), steady, *plan_.fourier,
                                        [](const Spin&, double) { return false; }));
    }

private:
    // Keeps a reference to the fit.
    DmResponse response_of(const SpinFit& fit) {
        const double period = to_double(plan_.band.samples) / fit.spin.r;
        const auto snr_at = [this, &fit](std::size_t trial) { return template_snr(*spectra_.at(trial), fit); };
        return {{.period = period,
                 .deviation = fit.deviation * period,
                 .centre_error = fit.phase_error * period,
                 .curvature = fit.curvature / (period * period)},
                fit.snr,
                snr_at,
                snr_at};
    }

    // Moves the trial and the fit to the best DM.
    std::vector<TrialSum> climb(std::size_t& trial, SpinFit& fit, const Harmonics::IsTaken& is_taken) {
        constexpr int max_rounds = 3;
        std::vector<TrialSum> sums;
        for (int round = 0; dms_.has_dms() && round < max_rounds; ++round) {
            const std::size_t start = trial;
            sums = dms_.climb(trial, response_of(fit));
            if (trial == start)
                break;
            const SpinFit earlier =
                std::exchange(fit, fit_spin(*spectra_.at(trial), fit.spin, *plan_.fourier, is_taken));
            if (fit.deviation == earlier.deviation) // so the sums stand
                break;
        }
        return sums;
    }

    const DmPlan& plan_;
    double gamma_shape_;
    RecentSpectra spectra_;
    DmSearch dms_;
};

} // namespace

std::vector<Periodic> refined_pulsars(const DmPlan& plan, const DedispersionTables& tables, const FourierSearch& search,
                                      std::vector<FourierCrossing> crossings, std::vector<Periodic> folded,
                                      std::size_t threads) {
    const Timed timed("pulsar: sifting");
    PulsarFitter fitter(plan, tables, search, threads);
    std::vector<Periodic> sources = sift(plan, std::move(crossings), std::move(folded),
                                         [&](const auto&... arguments) { return fitter.measure(arguments...); });
    for (Periodic& source : sources)
        if (!source.orbit)
            source.orbit = fitter.orbit_at(source);
    return sources;
}

std::vector<Periodic> unrefined_pulsars(const DmPlan& plan, double gamma_shape, std::vector<FourierCrossing> crossings,
                                        std::vector<Periodic> folded) {
    const auto as_it_crossed = [&](const FourierCrossing& crossing, const auto&... /*known*/) {
        const double harmonics = to_double(crossing.powers.size());
        const double excess = std::reduce(crossing.powers.begin(), crossing.powers.end(), 0.0) - harmonics;
        const SpinFit fit{.spin = crossing.spin,
                          .error = Spin{0.25, 2, 20}.times(1 / harmonics), // half of the usual grid's steps
                          .boxcar_snr = std::sqrt(2 * std::max(excess, 1.0)),
                          .boxcar_width = 0.5 / harmonics,
                          .powers = {crossing.powers.begin(), crossing.powers.end()}};
        return std::optional(Measured{source_of(plan, gamma_shape, crossing.trial, fit), fit});
    };
    return sift(plan, std::move(crossings), std::move(folded), as_it_crossed);
}

} // namespace ozma::dispersed
