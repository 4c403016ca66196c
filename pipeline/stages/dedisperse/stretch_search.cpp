#include "pipeline/stages/dedisperse/stretch_search.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/threads.hpp"
#include "pipeline/core/timings.hpp"
#include "pipeline/stages/dedisperse/pulse_fit.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"

#include <numeric>

namespace ozma::dispersed {
namespace {

// A series is searched closely above this score. It is under 1 because a score uses plain block means, and may be lower
// than what the robust baseline gives.
constexpr float examined_score = 0.8F;
// Parts of the band have lower thresholds and are many, so this margin would have most of them read back.
constexpr float examined_part_score = 0.9F;

} // namespace

double reach_beyond_ends(const DmPlan& plan, double dm) {
    return plan.band.channels.size() > 1 ? std::abs(dm) * plan.band.sweep / 2 : 0;
}

StretchSearch::StretchSearch(const DmPlan& plan, const Octave& octave, const Tree& tree, Dedisperser& stage,
                             std::int64_t first, std::size_t index, std::vector<double> gamma_shapes)
    : plan_(plan), octave_(octave), tree_(tree), stage_(stage), first_(first), index_(index),
      gamma_shapes_(std::move(gamma_shapes)), scaling_(scaling_of({0, gamma_shapes_.size()}, octave.length)) {}

double StretchSearch::gamma_shape_of(IndexRange groups) const {
    return std::reduce(gamma_shapes_.data() + groups.first, gamma_shapes_.data() + groups.end);
}

BoxcarScales StretchSearch::scaling_of(IndexRange groups, std::size_t bins) const {
    return boxcar_scales(octave_, bins, gamma_shape_of(groups),
                         groups.size() < gamma_shapes_.size() ? &Boxcar::part_sigma : &Boxcar::sigma);
}

// The stretch's bins at which some of a series' channels lie in the run.
IndexRange StretchSearch::bins_in_run(const Series& series) const {
    const IndexRange channels = plan_.channels_of(series.groups);
    const double dm_bins = octave_.trials[series.trial].dm / to_double(octave_.bin);
    const double top = dm_bins * plan_.band.channels[channels.first].delay;
    const double bottom = dm_bins * plan_.band.channels[channels.end - 1].delay;
    const auto in_stretch = [&](double bin) {
        return static_cast<std::size_t>(
            std::clamp(std::round(bin) - to_double(first_), 0.0, to_double(octave_.length)));
    };
    return {in_stretch(-std::max(top, bottom)), in_stretch(to_double(octave_.bins) - std::min(top, bottom))};
}

bool StretchSearch::reaches_the_run(const TrialBatch& batch) const {
    const IndexRange all{0, gamma_shapes_.size()};
    return bins_in_run({batch.trials.first, all}).size() + bins_in_run({batch.trials.end - 1, all}).size() > 0;
}

// Every series was scored with the whole band's scales, so a part of the band is held to a score of its own.
float StretchSearch::least_score(IndexRange groups) const {
    if (groups.size() == gamma_shapes_.size())
        return examined_score;
    const double own_shape = gamma_shape_of(groups);
    double least = std::numeric_limits<float>::max();
    for (const Boxcar& boxcar : octave_.boxcars) {
        const std::size_t width = boxcar.width / octave_.bin;
        const double excess = least_excess(to_double(width) * own_shape, boxcar.part_sigma);
        least = own_shape > 0 ? std::min(least, examined_part_score * excess * scaling_.scales[width - 1]) : least;
    }
    return static_cast<float>(least);
}

std::vector<std::size_t> StretchSearch::near_threshold(const TrialBatch& batch, std::span<const float> scores) const {
    const std::size_t groups = gamma_shapes_.size();
    std::vector<float> least_scores((groups + 1) * groups); // [end][first]; 0 until it is needed
    std::vector<std::size_t> wanted;
    for (std::size_t i = 0; i < scores.size(); ++i) {
        const Series& series = batch.series[i];
        float& least = least_scores[series.groups.end * groups + series.groups.first];
        least = least > 0 ? least : least_score(series.groups);
        if (scores[i] > least && series.trial >= octave_.first_searched && bins_in_run(series).size() > 0)
            wanted.push_back(i);
    }
    return wanted;
}

std::vector<Event> StretchSearch::events(const TrialBatch& batch, std::span<const float> scores, std::size_t threads,
                                         const Leaders& leaders) const {
    const Timed timed("pulse: events");
    const std::span<const Sum> sums = tree_.series(batch);
    const IndexRange own = sums.front().in_stretch(octave_, index_);
    const std::size_t pitch = own.size();
    const std::vector<std::size_t> wanted = near_threshold(batch, scores);
    std::vector<IndexRange> places;
    for (const std::size_t i : wanted)
        places.push_back({sums[i].first + own.first, sums[i].first + own.end});
    std::vector<float> values = stage_.read(places);

    constexpr std::size_t thread_series = 64;
    std::vector<std::vector<Event>> found(wanted.size());
    run_all(wanted.size(), std::min(threads, wanted.size() / thread_series + 1), [&](std::size_t i) {
        const Series& series = batch.series[wanted[i]];
        const IndexRange bins = bins_in_run(series);
        found[i] = events_in(std::span(values).subspan(i * pitch + bins.first, bins.size() + pitch - octave_.length),
                             octave_, scaling_of(series.groups, bins.size()), gamma_shape_of(series.groups),
                             {.time = (to_double(first_) + to_double(bins.first)) * to_double(octave_.bin),
                              .dm = octave_.trials[series.trial].dm,
                              .dm_trial = series.trial,
                              .band_fraction = to_double(series.groups.size()) / to_double(gamma_shapes_.size())});
    });

    std::vector<Event> events;
    std::vector<std::size_t> sources; // each event's series
    for (std::size_t i = 0; i < found.size(); ++i) {
        events.insert(events.end(), found[i].begin(), found[i].end());
        sources.resize(events.size(), wanted[i]);
    }
    // A member gets a row of its own, with no fit, if its leader's fit moves away from it or joins a stronger pulse.
    if (leaders)
        for (const Leader& leader : leaders(events))
            if (fit(events[leader.event], batch.series[sources[leader.event]], batch))
                for (const std::size_t member : leader.members)
                    events[member].undispersed = true;
    return events;
}

bool StretchSearch::fit(Event& event, const Series& series, const TrialBatch& batch) const {
    const Sum& whole = tree_.series(batch)[series.trial - batch.trials.first];
    const IndexRange own = whole.in_stretch(octave_, index_);
    const auto context = static_cast<std::int64_t>(octave_.context_bins());
    const std::int64_t centre = std::llround(event.time / to_double(octave_.bin)) - first_;
    const std::int64_t first = std::max(centre - 4 * context, -context);
    const std::int64_t end = std::min(centre + 4 * context, static_cast<std::int64_t>(own.size()) + context);
    std::vector<IndexRange> places;
    for (const std::uint32_t term : std::span(tree_.terms).subspan(whole.first_term, whole.terms))
        places.push_back(
            {static_cast<std::size_t>(term + first) + own.first, static_cast<std::size_t>(term + end) + own.first});
    return fit_pulse(event, series.groups, {plan_, octave_, first_ + first, gamma_shapes_, stage_.read(places)});
}

} // namespace ozma::dispersed
