#include "pipeline/stages/fourier/crossings.hpp"

#include "pipeline/compute/forecast.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/storage/state.hpp"

#include <numeric>
#include <set>

namespace ozma::dispersed {

void FourierCrossing::store(State& state) {
    state("trial", trial)("r", spin.r)("z", spin.z)("w", spin.w)("powers", powers)("log_chance", log_chance);
}

FourierTrials::FourierTrials(const DmPlan& plan) : plan_(plan) {
    std::map<std::size_t, double> series; // by octave
    for (const OctaveTrial& place : plan.fourier->trials) {
        grids_.try_emplace(place.octave, plan, place.octave);
        ++series[place.octave];
    }
    const std::size_t stages = finest().stages;
    for (std::size_t stage = 0; stage < stages; ++stage) {
        double trials = 1;
        for (const auto& [octave, count] : series)
            trials += count * grid(octave).trials(stage);
        constexpr double most_chance = 1e-4;
        log_chances_.push_back(log_trial_chance(plan.fourier->false_alarms / to_double(stages), trials, most_chance));
        if (stage == 0)
            limits_.single = static_cast<float>(-log_chances_.front());
        const double limit = sum_threshold(std::exp2(stage), log_chances_.back()) * limits_.scale();
        limits_.sums.push_back(static_cast<std::uint32_t>(whole_up(limit + 0.5)));
    }
}

double FourierTrials::log_chance(std::size_t harmonics) const {
    return log_chances_.at(static_cast<std::size_t>(std::countr_zero(harmonics)));
}

FourierCrossing FourierTrials::crossing_of(const PlaneHit& hit, const AccelGrid& own, std::size_t trial,
                                           std::size_t wedge) const {
    const std::size_t stage_cells = own.stage_cells();
    const std::size_t harmonics = std::size_t{1} << hit.cell / stage_cells;
    const double r =
        own.r_of(to_double(hit.cell % stage_cells * cell_columns + hit.best % cell_columns)) / to_double(harmonics);
    FourierCrossing crossing{
        trial, Spin{1, -own.wedges[wedge].drift_of(hit.trial()), -own.wedges[wedge].bend}.times(r), {}};
    for (const std::uint8_t byte : std::span(hit.powers).first(harmonics))
        crossing.powers.push_back(harmonics == 1 ? hit.single_power() : static_cast<float>(byte) / limits_.scale());
    const double sum = harmonics == 1 ? hit.single_power() : to_double(hit.score()) / limits_.scale();
    crossing.log_chance = log_sum_chance(to_double(harmonics), sum);
    return crossing;
}

double FourierTrials::host_steps(bool has_gpu) const {
    std::map<std::size_t, double> steps; // of one series
    for (const auto& [octave, own] : grids_) {
        steps[octave] = (has_gpu ? 0.7 : 4) * spectrum_steps(2 * own.bins);
        for (const Wedge& wedge : std::span(own.wedges).first(has_gpu ? 0 : own.wedges.size()))
            steps[octave] +=
                to_double(own.blocks(wedge) * own.oversampling * wedge.trials()) * spectrum_steps(own.block);
    }
    return std::transform_reduce(plan_.fourier->trials.begin(), plan_.fourier->trials.end(), 0.0, std::plus{},
                                 [&](OctaveTrial place) { return steps.at(place.octave); });
}

void keep_best(std::vector<FourierCrossing>& crossings) {
    constexpr std::size_t most = 100000;
    std::ranges::sort(crossings, {}, [](const FourierCrossing& one) {
        return std::tuple(one.log_chance, one.trial, one.powers.size(), one.spin.r, one.spin.z, one.spin.w);
    });
    std::set<std::pair<std::size_t, long long>> taken; // harmonics, and the highest one's place in steps of two bins
    std::vector<FourierCrossing> kept;
    for (FourierCrossing& one : crossings)
        if (kept.size() < most &&
            taken.emplace(one.powers.size(), std::llround(one.spin.r * to_double(one.powers.size()) / 2)).second)
            kept.push_back(std::move(one));
    crossings = std::move(kept);
}

void check_crossing(const FourierCrossing& crossing, const DmPlan& plan) {
    const Spin& spin = crossing.spin;
    require_valid(crossing.trial < plan.fourier_trials() && std::has_single_bit(crossing.powers.size()) &&
                  crossing.powers.size() <= plan.fourier->harmonics && spin.r > 1 &&
                  spin.r < to_double(plan.band.samples) && std::abs(spin.z) <= 2 * max_z &&
                  std::abs(spin.w) <= 2 * max_w && std::isfinite(crossing.log_chance) && crossing.log_chance < 0 &&
                  std::ranges::all_of(crossing.powers, [](float power) { return power >= 0 && std::isfinite(power); }));
}

} // namespace ozma::dispersed
