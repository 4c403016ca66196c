#include "pipeline/stages/fourier/pulsar_fit.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/fold/kinship.hpp"

#include <numeric>
#include <utility>

namespace ozma::dispersed {
namespace {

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
    return std::ranges::any_of(mains_hz, [&](double grid_hz) {
        std::vector<double> others = fit.powers;
        for (std::size_t k = 1; k <= others.size(); ++k)
            if (is_mains_multiple(fit.spin.r * to_double(k) / duration_s, grid_hz, highest_multiple, tolerance))
                others[k - 1] = 0;
        return best_log_chance(others) > best_log_chance(fit.powers) / 4;
    });
}

} // namespace

MeasuredPulsar as_it_crossed(const DmPlan& plan, double gamma_shape, const FourierCrossing& crossing) {
    const double harmonics = to_double(crossing.powers.size());
    const double excess = std::reduce(crossing.powers.begin(), crossing.powers.end(), 0.0) - harmonics;
    const SpinFit fit{.spin = crossing.spin,
                      .error = Spin{0.25, 2, 20}.times(1 / harmonics), // half of the usual grid's steps
                      .boxcar_snr = std::sqrt(2 * std::max(excess, 1.0)),
                      .boxcar_width = 0.5 / harmonics,
                      .powers = {crossing.powers.begin(), crossing.powers.end()}};
    return {source_of(plan, gamma_shape, crossing.trial, fit), fit};
}

PulsarFitter::PulsarFitter(const DedispersionTables& tables, const FourierSearch& search,
                           std::span<const BrightSource> subtracted, std::size_t threads)
    : plan_(search.trials().plan()), search_(search), subtracted_(subtracted), gamma_shape_(search.gamma_shape()),
      dms_(plan_, tables, plan_.fourier->trials, threads) {}

// Threads may call it at once.
std::shared_ptr<const SeriesSpectrum> PulsarFitter::spectrum_at(std::size_t trial) {
    constexpr std::size_t most = 8;
    std::unique_lock lock(mutex_);
    if (const auto place = std::ranges::find(recent_, trial, &Recent::first); place != recent_.end())
        return place->second;
    lock.unlock();
    auto spectrum = std::make_shared<const SeriesSpectrum>(search_.spectrum_of(trial, subtracted_));
    lock.lock();
    recent_.emplace_front(trial, spectrum);
    recent_.resize(std::min(recent_.size(), most));
    return spectrum;
}

std::optional<MeasuredPulsar> PulsarFitter::measure(const FourierCrossing& crossing, const KnownLines& known,
                                                    std::span<const Periodic> sources) {
    const Harmonics::IsTaken is_taken = [&](const Spin& spin, double power) { return known.account_for(spin, power); };
    std::size_t trial = crossing.trial;
    const std::shared_ptr<const SeriesSpectrum> spectrum = spectrum_at(trial);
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
        return MeasuredPulsar{rough, fit};
    const std::vector<TrialSum> sums = climb(trial, fit, is_taken);
    Periodic source = source_of(plan_, gamma_shape_, trial, fit);
    source.snr = fit.snr; // as the response has it
    dms_.conclude(source, sums, response_of(fit));
    source.snr = fit.boxcar_snr;
    if (plan_.fourier->zero_dm && template_snr(*spectrum_at(plan_.fourier_trials()), fit) > 1.1 * fit.snr + 1)
        source.is_undispersed = true;
    // Away from DM 0, what is left of the mains peaks at many DMs.
    if (plan_.dm.low > 0 || plan_.dm.high < 0 || source.dm < 10 * source.dm_error.value_or(source.dm))
        source.is_undispersed = source.is_undispersed || is_mains_harmonics(plan_, fit);
    source.least_sigma = std::max(source.least_sigma, sigma_of(crossing.log_chance));
    return MeasuredPulsar{source, fit};
}

Orbit PulsarFitter::orbit_at(const Periodic& source) {
    const Spin steady{to_double(plan_.band.samples) / source.period};
    return orbit_of(plan_, fit_spin(*spectrum_at(dms_.nearest(source.dm)), steady, *plan_.fourier,
                                    [](const Spin&, double) { return false; }));
}

// Keeps a reference to the fit.
DmResponse PulsarFitter::response_of(const SpinFit& fit) {
    const double period = to_double(plan_.band.samples) / fit.spin.r;
    const auto snr_at = [this, &fit](std::size_t trial) { return template_snr(*spectrum_at(trial), fit); };
    return {{.period = period,
             .deviation = fit.deviation * period,
             .centre_error = fit.phase_error * period,
             .curvature = fit.curvature / (period * period)},
            fit.snr,
            snr_at,
            snr_at};
}

// Moves the trial and the fit to the best DM.
std::vector<TrialSum> PulsarFitter::climb(std::size_t& trial, SpinFit& fit, const Harmonics::IsTaken& is_taken) {
    constexpr int max_rounds = 3;
    std::vector<TrialSum> sums;
    for (int round = 0; dms_.has_dms() && round < max_rounds; ++round) {
        const std::size_t start = trial;
        sums = dms_.climb(trial, response_of(fit));
        if (trial == start)
            break;
        const SpinFit earlier = std::exchange(fit, fit_spin(*spectrum_at(trial), fit.spin, *plan_.fourier, is_taken));
        if (fit.deviation == earlier.deviation) // so the sums stand
            break;
    }
    return sums;
}

} // namespace ozma::dispersed
