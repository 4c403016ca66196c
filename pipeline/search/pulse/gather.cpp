#include "pipeline/search/pulse/gather.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/result/strongest.hpp"
#include "pipeline/search/pulse/candidates.hpp"

#include <map>

namespace ozma::pulse {
namespace {

bool is_valid(const dispersed::Event& event) {
    return std::isfinite(event.time + event.dm + event.width + event.energy + event.gamma_shape) && event.width > 0 &&
           event.energy > 0 && event.gamma_shape > 0;
}

void check_crossings(const RunCrossings& crossings, const Schedule& schedule) {
    require_valid(crossings.run < schedule.runs().all.size() && std::ranges::all_of(crossings.events, is_valid));
    if (crossings.folds.empty())
        return;
    const dispersed::DmPlan plan = schedule.plan_of(crossings.run);
    require_valid(plan.period && crossings.fold_shape > 0 && std::isfinite(crossings.fold_shape));
    const dispersed::FoldScan scan(plan, crossings.fold_shape);
    for (const dispersed::FoldCrossing& fold : crossings.folds) {
        const dispersed::Train& train = fold.train;
        require_valid(fold.trial < plan.fold_trials() && fold.range < scan.ranges().size() && train.period >= 2 &&
                      train.period <= to_double(2 * plan.fold_bins) && train.width > 0 && train.width < train.period &&
                      train.snr > 0 && std::isfinite(train.snr + train.start));
    }
}

} // namespace

void add_pulses(Clusters& clusters, const dispersed::RunInput& source, std::size_t most, PulseFindings& findings) {
    for (const dispersed::Event& event : clusters.finish())
        findings.candidates.push_back(candidate_of(event, source));
    if (findings.candidates.size() > most + most / 4) // so that they are not sorted after every run
        findings.overflowed = keep_strongest(findings.candidates, most);
    findings.overflowed = findings.overflowed || clusters.overflowed();
}

void add_sources(std::span<const dispersed::Periodic> sources, const dispersed::RunInput& source,
                 PulseFindings& findings) {
    for (const dispersed::Periodic& periodic : sources)
        findings.candidates.push_back(candidate_of(periodic, source));
}

bool has_most_sources(const PulseFindings& findings) {
    std::map<std::uint64_t, std::size_t> counts; // by the run's first sample
    return std::ranges::any_of(findings.candidates, [&](const Candidate& candidate) {
        return candidate.kind == Kind::periodic && ++counts[candidate.first_sample] == dispersed::most_sources;
    });
}

void add_part(const PulseFindings& own, const Schedule& schedule, PulseFindings& all) {
    for (const RunCrossings& more : own.crossings) {
        check_crossings(more, schedule);
        auto place = std::ranges::lower_bound(all.crossings, more.run, {}, &RunCrossings::run);
        if (place == all.crossings.end() || place->run != more.run)
            place = all.crossings.insert(place, {more.run});
        place->events.insert(place->events.end(), more.events.begin(), more.events.end());
        place->folds.insert(place->folds.end(), more.folds.begin(), more.folds.end());
        place->fold_shape = std::max(place->fold_shape, more.fold_shape);
    }
    all.overflowed = all.overflowed || own.overflowed;
    all.any_noise = all.any_noise || own.any_noise;
    all.masked_samples += own.masked_samples;
    all.samples += own.samples;
    all.masks.add(own.masks);
    all.digest.add(own.digest);
}

} // namespace ozma::pulse
