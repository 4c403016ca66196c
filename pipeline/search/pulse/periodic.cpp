#include "pipeline/search/pulse/periodic.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <map>

namespace ozma::pulse {
namespace {

Candidate periodic_candidate(const dispersed::Periodic& periodic, const dispersed::RunInput& input) {
    const dispersed::Band& band = input.plan.band;
    const dispersed::Channel& top = band.channels.front();
    const dispersed::Event& event = periodic.event;
    const double sweep = event.dm * band.sweep;
    // Voltage sample n is at time n, but spectrum n is centred at n + 0.5.
    const double turns = (event.time - sweep / 2 - (band.stored ? 0 : 0.5)) / periodic.period;
    const double period_s = periodic.period * band.sample_s;
    Candidate candidate{.kind = Kind::periodic,
                        .channel = input.axes.channel_of(top.subband),
                        .bin = band.stored || top.width_hz < 0 ? top.bin : input.axes.bins() - 1,
                        .time_s = input.run.start_s + (turns - std::floor(turns)) * period_s,
                        .frequency_hz = band.top_hz,
                        .dm = event.dm,
                        .width_s = event.width * band.sample_s,
                        .period_s = period_s,
                        .power = event.ratio(),
                        .sigma = gamma_sigma(event.gamma_shape, event.ratio()),
                        .snr = (event.ratio() - 1) * std::sqrt(event.gamma_shape),
                        .subband = top.subband,
                        .first_sample = input.run.first_sample,
                        .end_sample = input.run.first_sample + input.run.samples,
                        .dm_trial = event.dm_trial,
                        .members = event.members};
    const double resolution = std::max(event.width / 4, 2.0);
    if ((sweep < resolution || event.dm < input.plan.min_astrophysical_dm) &&
        input.plan.largest_dm() * band.sweep > 2 * resolution)
        candidate.flags.push_back(Flag::rfi);
    return candidate;
}

} // namespace

void add_sources(std::span<const dispersed::Periodic> sources, const dispersed::RunInput& input,
                 PulseFindings& findings) {
    for (const dispersed::Periodic& periodic : sources)
        findings.candidates.push_back(periodic_candidate(periodic, input));
}

bool has_max_sources(const PulseFindings& findings) {
    std::map<std::uint64_t, std::size_t> counts; // by the run's first sample
    return std::ranges::any_of(findings.candidates, [&](const Candidate& candidate) {
        return candidate.kind == Kind::periodic && ++counts[candidate.first_sample] == dispersed::max_sources;
    });
}

void check_folds(const RunCrossings& crossings, const Schedule& schedule) {
    if (crossings.folds.empty())
        return;
    const dispersed::DmPlan plan = schedule.plan_of(crossings.run);
    require_valid(plan.period && crossings.fold_gamma_shape > 0 && std::isfinite(crossings.fold_gamma_shape));
    const dispersed::FoldScan scan(plan, crossings.fold_gamma_shape);
    for (const dispersed::FoldCrossing& fold : crossings.folds) {
        const dispersed::PulseTrain& train = fold.train;
        require_valid(fold.trial < plan.fold_trials() && fold.range < scan.ranges().size() && train.period >= 2 &&
                      train.period <= to_double(2 * plan.fold_bins) && train.width > 0 && train.width < train.period &&
                      train.snr > 0 && std::isfinite(train.snr + train.start));
    }
}

} // namespace ozma::pulse
