#include "pipeline/search/pulse/gather.hpp"

#include "pipeline/number.hpp"
#include "pipeline/search/pulse/candidates.hpp"
#include "pipeline/search/strongest.hpp"

#include <map>

namespace ozma::pulse {
namespace {

bool is_sound(const Event& event) {
    return std::isfinite(event.time + event.dm + event.width + event.energy + event.shape) && event.width > 0 &&
           event.energy > 0 && event.shape > 0;
}

void check_crossings(const Crossings& crossings, const Schedule& schedule) {
    require_sound(crossings.run < schedule.runs().all.size() && std::ranges::all_of(crossings.events, is_sound));
    if (crossings.folds.empty())
        return;
    const Plan plan = schedule.plan_of(crossings.run);
    require_sound(plan.period && crossings.fold_shape > 0 && std::isfinite(crossings.fold_shape));
    const FoldScan scan(plan, crossings.fold_shape);
    for (const Crossing& fold : crossings.folds) {
        const Train& train = fold.train;
        require_sound(fold.trial < plan.fold_trials() && fold.range < scan.ranges().size() && train.period >= 2 &&
                      train.period <= real(2 * plan.fold_bins) && train.width > 0 && train.width < train.period &&
                      train.snr > 0 && std::isfinite(train.snr + train.start));
    }
}

} // namespace

void add_pulses(Clusters& clusters, const Source& source, std::size_t most, Findings& findings) {
    for (const Event& event : clusters.finish())
        findings.candidates.push_back(candidate_of(event, source));
    if (findings.candidates.size() > most + most / 4) // so that they are not sorted after every run
        findings.overflowed = keep_strongest(findings.candidates, most);
    findings.overflowed = findings.overflowed || clusters.overflowed();
}

void add_sources(std::span<const Periodic> sources, const Source& source, Findings& findings) {
    for (const Periodic& periodic : sources)
        findings.candidates.push_back(candidate_of(periodic, source));
}

bool has_most_sources(const Findings& findings) {
    std::map<std::uint64_t, std::size_t> counts; // by the run's first sample
    return std::ranges::any_of(findings.candidates, [&](const Candidate& candidate) {
        return candidate.kind == Kind::periodic && ++counts[candidate.first_sample] == most_sources;
    });
}

void add_part(const Findings& own, const Schedule& schedule, Findings& all) {
    for (const Crossings& more : own.crossings) {
        check_crossings(more, schedule);
        auto place = std::ranges::lower_bound(all.crossings, more.run, {}, &Crossings::run);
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
