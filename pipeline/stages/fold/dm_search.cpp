#include "pipeline/stages/fold/dm_search.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/stages/fold/kinship.hpp"

#include <map>
#include <numbers>

namespace ozma::dispersed {
namespace {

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

// Whether the period is that of the mains, or half of it.
bool is_mains(double period_s) {
    return std::ranges::any_of(mains_hz,
                               [&](double hz) { return is_mains_multiple(1 / period_s, hz, 2, mains_wander); });
}

} // namespace

// Without an error, the sweep decides.
bool is_near_dm_0(const DmPlan& plan, const Periodic& source, double bin) {
    const double unresolved = source.width / 4 / plan.band.sweep;
    const double one_bin = bin / plan.band.sweep;
    const double least = source.dm_error
                             ? std::max(std::clamp(unresolved, 2 * *source.dm_error, 4 * *source.dm_error), one_bin)
                             : std::max(unresolved, 2 * one_bin);
    return source.dm < std::max(least, plan.min_astrophysical_dm) && plan.largest_dm() > 2 * least;
}

std::size_t DmSearch::nearest(double dm) const {
    const auto place =
        std::ranges::min_element(trials_, {}, [&](OctaveTrial trial) { return std::abs(plan_.dm_of(trial) - dm); });
    return static_cast<std::size_t>(place - trials_.begin());
}

double DmSearch::bin_near(double dm) const {
    return to_double(plan_.octaves[trials_[nearest(dm)].octave].bin);
}

// A wider bin than the first trial's adds to the smear.
TrialSmear DmSearch::smear_at(std::size_t trial) const {
    const auto variance_of = [&](OctaveTrial place) { return std::pow(plan_.octaves[place.octave].bin, 2) / 12; };
    TrialSmear smear = smear_of(plan_, tables_, trials_[trial]);
    smear.rounding += variance_of(trials_[trial]) - variance_of(trials_.front());
    return smear;
}

// The trials reach far enough for noise to hide no peak, and for a bright source no farther than the smear's shape is
// of no account.
std::vector<TrialSum> DmSearch::climb(std::size_t& trial, const DmResponse& response) const {
    constexpr int each_side = 3;
    constexpr int max_moves = 32;
    const std::size_t next = trial + 1 < trials_.size() ? trial + 1 : trial - 1;
    const double trial_sweep = std::abs(dm_of(next) - dm_of(trial)) * plan_.band.sweep;
    const double sweep = response.timing.deviation * std::sqrt(std::min(1.0, 20 / response.snr));
    const auto stride = static_cast<std::size_t>(
        std::clamp(std::round(sweep / trial_sweep), 1.0, std::max(to_double(trials_.size() / 4), 1.0)));
    std::map<std::size_t, double> sums;
    std::vector<std::size_t> near;
    for (int move = 0; move < max_moves; ++move) {
        near.clear();
        for (int step = -each_side; step <= each_side; ++step)
            near.push_back(static_cast<std::size_t>(
                std::clamp(to_double(trial) + step * to_double(stride), 0.0, to_double(trials_.size() - 1))));
        near.erase(std::unique(near.begin(), near.end()), near.end());
        std::vector<std::size_t> missing;
        std::ranges::copy_if(near, std::back_inserter(missing),
                             [&](std::size_t one) { return sums.try_emplace(one).second; });
        run_all(missing.size(), threads_, [&](std::size_t i) { sums.at(missing[i]) = response.sum_at(missing[i]); });
        const std::size_t best = std::ranges::max(near, {}, [&](std::size_t one) { return sums.at(one); });
        if (!(sums.at(best) > sums.at(trial)))
            break;
        trial = best;
    }
    std::vector<TrialSum> around;
    for (const std::size_t one : near)
        around.push_back({smear_at(one), sums.at(one)});
    return around;
}

void DmSearch::set_dm(Periodic& source, std::span<const TrialSum> sums, const DmResponse& response) const {
    const double variance = sweep_variance(plan_.band);
    // A pulse is itself noise, which counts where it is not faint beside the receiver's. Its flanks have half its
    // power.
    const double own_noise = 1 + source.snr / std::sqrt(source.gamma_shape) / 2;
    const double error = own_noise * response.timing.centre_error / std::sqrt(variance);
    const double step = (sums.back().smear.dm - sums.front().smear.dm) / to_double(sums.size() - 1);
    const std::optional<DmPeak> peak =
        peak_of(sums, plan_.band, 1 / std::sqrt(response.timing.curvature), source.period);
    if (!peak) {
        source.dm_error = std::hypot(error, step / std::sqrt(12.0));
        return;
    }
    // A source in a part of the band has a blunter peak. And the law of smearing is rough for pulses that are
    // hardly wider than the series' bins.
    const double sharpness = std::clamp(peak->sharpness, 0.01, 1.0);
    const double rough = 0.005 * std::pow(bin_near(source.dm), 2) / response.timing.deviation;
    source.dm = std::clamp(peak->dm, plan_.dm.low, plan_.dm.high);
    source.dm_error = std::hypot(error / std::sqrt(sharpness), rough / std::sqrt(variance));
}

// Whether the source stays too strong at DMs that would smear a dispersed one. A transmitter in a few channels
// does. So does an undispersed signal, which comes back with each period of sweep.
bool DmSearch::ignores_dm(const Periodic& source, const DmResponse& response) const {
    const auto snr_at = [&](double dm) { return response.snr_at(nearest(dm)); };
    const auto stays_at = [&](double dm) {
        const double offset = dm_of(nearest(dm)) - source.dm;
        const double kept = kept_fraction(response.timing, std::abs(offset) * plan_.band.sweep);
        // Noise adds sqrt(2 (1 - kept)) to the difference, and the search for the best phase and width adds a
        // little.
        const double by_noise = kept * source.snr + 2.5 * std::sqrt(2 * (1 - kept)) + 0.5;
        // A source that is bright in a part of the band loses less than is expected.
        const double least = std::max({by_noise, std::max((1 + kept) / 2, 0.7) * source.snr, 0.9 * source.snr - 4});
        // A source may lie as near to the next trial as to its own.
        const bool is_next = std::abs(to_double(nearest(dm)) - to_double(nearest(source.dm))) < 2;
        return !is_next && kept < 0.9 && least < source.snr && snr_at(dm) > least;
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

void DmSearch::conclude(Periodic& source, std::span<const TrialSum> sums, const DmResponse& response) const {
    if (has_dms())
        set_dm(source, sums, response);
    source.is_undispersed =
        is_near_dm_0(plan_, source, bin_near(source.dm)) || (has_dms() && ignores_dm(source, response));
    // The period decides where the DMs cannot, and where they do not show a DM that a pulsar could have.
    if (may_be_terrestrial(source) || plan_.dm.high - plan_.dm.low < 10 * source.dm_error.value_or(0))
        source.is_undispersed = source.is_undispersed || is_mains(source.period * plan_.band.sample_s);
}

} // namespace ozma::dispersed
