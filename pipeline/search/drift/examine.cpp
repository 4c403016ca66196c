// The Taylor tree rounds its tracks to whole columns and has a low threshold, so most crossings are noise. A crossing
// must pass three steps, each of which takes a batch of them at a time:
//
// 1. The window fits the track's start and slope freely. The fitted sum must pass the true threshold.
// 2. The window sums the tracks beside it. The fitted sum must be able to stand out from those.
// 3. The cells around it are fetched, and it is judged in full and measured.
//
// So with a device, the host sees the cells of little but signals.
#include "pipeline/search/drift/examine.hpp"

#include "pipeline/core/timings.hpp"

namespace ozma::drift {
namespace {

// A batch of the first two steps is worth its round trips to a device, and its answers are small.
constexpr std::size_t fewest_screened = 8;
constexpr std::size_t most_screened = 128;

bool passes(const Fit& fit, double log_chance) {
    return is_significant(fit.sum.ratio(), fit.sum.gamma_shape(), log_chance);
}

// Calls `work(batch, member)` for batches of the items.
template <typename Item, typename Work>
void in_batches(ThreadTeam& team, std::vector<Item>& items, std::size_t batch, Work work) {
    team.run_all(fft::divide_up(items.size(), batch), [&](std::size_t task, std::size_t member) {
        const Timed timed("drift: examining");
        work(std::span(items).subspan(task * batch, std::min(batch, items.size() - task * batch)), member);
    });
}

} // namespace

// A crossing on its way through the steps.
struct Examiner::Trial {
    const Layer* layer = nullptr;
    Track rough;
    std::vector<RowNoise> own_noise{};
    std::span<const RowNoise> noise{};
    std::optional<Detection> detection{}; // once it has passed the first step
    std::optional<Sides> sides{};         // and the second
    Verdict verdict{};
};

Track track_of(const TrackPlan& plan, const TrackCrossing& crossing) {
    const Layer& layer = plan.layers[crossing.layer];
    return {to_double(crossing.column) + to_double(layer.box - 1) / 2,
            layer.tree.slopes[crossing.slope] * to_double(layer.step())};
}

std::vector<Verdict> Examiner::examine(std::span<const TrackCrossing> crossings) {
    const Timed timed("drift: examining");
    std::vector<Trial> trials;
    for (const TrackCrossing& crossing : crossings)
        trials.push_back({&plan_.layers[crossing.layer], track_of(plan_, crossing)});
    in_batches(team_, trials, std::clamp(trials.size() / team_.size(), fewest_screened, most_screened),
               [&](std::span<Trial> some, std::size_t member) {
                   fit(some, rooms_[member]);
                   compare_with_sides(some);
               });

    std::vector<Trial*> hopeful;
    for (Trial& trial : trials)
        if (trial.sides)
            hopeful.push_back(&trial);
    in_batches(team_, hopeful, hopeful.size() / (4 * team_.size()) + 1,
               [&](std::span<Trial* const> some, std::size_t member) { measure_all(some, rooms_[member]); });

    std::vector<Verdict> verdicts;
    for (Trial& trial : trials)
        verdicts.push_back(std::move(trial.verdict));
    return verdicts;
}

void Examiner::fit(std::span<Trial> trials, Room& room) {
    std::vector<WindowClimb> climbs;
    for (Trial& trial : trials) {
        const double cell = plan_.cell(trial.rough.slope);
        trial.noise = coverage_.along(trial.rough, trial.own_noise);
        climbs.push_back({trial.layer->chirp, trial.noise, cell, Climb(plan_, trial.rough, cell, 0.25, 0.125)});
    }
    const std::vector<Summit> summits = power_window_.climb(climbs);

    // Some layers of stored spectra also find signals that have no smear.
    std::vector<std::size_t> unsmeared;
    std::vector<Cut> cuts;
    for (std::size_t i = 0; i < trials.size(); ++i) {
        const WindowClimb& asked = climbs[i];
        if (const Fit best{asked.climb.track_at(summits[i].ends), asked.cell, summits[i].sum};
            passes(best, plan_.log_chance))
            trials[i].detection = {best, plan_.log_chance};
        if (trials[i].layer->highest || trials[i].layer->box == 2) {
            unsmeared.push_back(i);
            cuts.push_back(Cutout::for_climb(plan_, asked.chirp, trials[i].rough, asked.cell));
        }
    }
    for_each_cut(power_window_, cuts, room.batch, [&](std::size_t i, std::span<const float> cells) {
        Trial& trial = trials[unsmeared[i]];
        const Fit narrow = fit_unsmeared(plan_, {plan_, cuts[i], cells, trial.noise}, trial.rough, trial.layer->box);
        if (narrow.sum.snr() > summits[unsmeared[i]].sum.snr() && passes(narrow, plan_.unsmeared_log_chance))
            trial.detection = {narrow, plan_.unsmeared_log_chance};
    });
}

void Examiner::compare_with_sides(std::span<Trial> trials) {
    std::vector<Comb> combs;
    for (const Trial& trial : trials)
        if (trial.detection)
            combs.push_back(Sides::comb(trial.layer->chirp, trial.detection->fit, trial.noise));
    const std::vector<std::vector<PowerSum>> sums = power_window_.sum(combs);
    auto next = sums.begin();
    for (Trial& trial : trials) {
        if (!trial.detection)
            continue;
        if (Sides sides(*next++); may_stand_out(sides, *trial.detection))
            trial.sides = std::move(sides);
        else
            trial.verdict.is_broad = true;
    }
}

void Examiner::measure_all(std::span<Trial* const> trials, Room& room) {
    const auto wide_cut = [&](const Trial& trial, Track track) {
        return Cutout::around(plan_, trial.layer->chirp, track, surroundings * trial.detection->fit.width);
    };
    std::vector<Cut> cuts;
    for (const Trial* const trial : trials)
        cuts.push_back(wide_cut(*trial, trial->detection->fit.track));
    for_each_cut(power_window_, cuts, room.batch, [&](std::size_t i, std::span<const float> cells) {
        Trial& trial = *trials[i];
        Cut again;
        const auto cut_around = [&](Track track) {
            again = wide_cut(trial, track);
            room.again.clear();
            room.again.reserve(again.cells());
            power_window_.cut({&again, 1}, room.again);
            return Cutout(plan_, again, room.again, trial.noise);
        };
        trial.verdict = measure(plan_, trial.layer->chirp, {plan_, cuts[i], cells, trial.noise}, *trial.sides,
                                *trial.detection, cut_around);
    });
}

} // namespace ozma::drift
