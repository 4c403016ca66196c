#include "pipeline/stages/condition/steps.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"

#include <map>

namespace ozma::dispersed {
namespace {

constexpr double step_sigma = 16;
constexpr std::size_t shortest_side = 32; // in columns

// By the column at which a step comes: the columns on each side that show it.
using Steps = std::map<std::size_t, std::size_t>;

// The running sums of one part of the band.
struct Sums {
    explicit Sums(const Strip& strip) : running(running_sums(strip.cells)), variance(strip.gamma_shape) {}
    Sums(const Sums& upper, const Sums& lower) : running(upper.running), variance(upper.variance + lower.variance) {
        add_to(running, lower.running);
    }

    [[nodiscard]] double mean(std::size_t first, std::size_t columns) const {
        return (running[first + columns] - running[first]) / to_double(columns);
    }
    // The change of the mean from the `side` columns before `at` to those from it on.
    [[nodiscard]] double rise(std::size_t at, std::size_t side) const { return mean(at, side) - mean(at - side, side); }

    // The log likelihood, less a constant, that the step which is seen around `at` comes at `edge`.
    [[nodiscard]] double likelihood(std::size_t edge, std::size_t at, std::size_t side) const {
        return -rise(at, side) *
               (running[edge] - running[at] - mean(at - side, 2 * side) * (to_double(edge) - to_double(at))) / variance;
    }
    [[nodiscard]] std::size_t likeliest_edge(std::size_t at, std::size_t side) const {
        std::size_t best = at;
        for (std::size_t edge = at - side / 2; edge <= at + side / 2; ++edge)
            best = likelihood(edge, at, side) > likelihood(best, at, side) ? edge : best;
        return best;
    }

    std::vector<double> running;
    double variance; // of one column
};

// Every quarter of one side is clear of every quarter of the other, which a shorter pulse cannot give.
bool lasts(const Sums& sums, std::size_t at, std::size_t side) {
    const std::size_t quarter = side / 4;
    const double rise = sums.rise(at, side);
    for (std::size_t before = 1; before <= 4; ++before)
        for (std::size_t after = 0; after < 4; ++after)
            if ((sums.mean(at + after * quarter, quarter) - sums.mean(at - before * quarter, quarter)) / rise < 0.5)
                return false;
    return true;
}

// Most of the rise shows in the fewest columns that could show it. One column on each side may hold the change itself.
bool is_sharp(const Sums& sums, std::size_t at, std::size_t side) {
    constexpr double clear_sigma = step_sigma / 2;
    const double rise = sums.rise(at, side);
    const std::size_t few = std::min(whole_up(2 * sums.variance * std::pow(clear_sigma / rise, 2)), side / 4);
    return (sums.mean(at + 1, few) - sums.mean(at - 1 - few, few)) / rise > 0.6;
}

// A half of the band holds its share of the step, and has no clearly better time for it.
bool shares(const Sums& half, const Sums& both, std::size_t at, std::size_t side) {
    constexpr double clearly_better = 8;
    const std::size_t own = half.likeliest_edge(at, side);
    return half.rise(at, side) / both.rise(at, side) > 0.25 * half.variance / both.variance &&
           ((own + 1 >= at && own <= at + 1) || half.likelihood(own, at, side) < clearly_better);
}

void add_steps(const Sums& upper, const Sums& lower, const Sums& both, std::size_t side, Steps& steps) {
    const std::size_t columns = both.running.size() - 1;
    const double limit = step_sigma * std::sqrt(2 * both.variance / to_double(side));
    const std::size_t stride = side / 8;
    for (std::size_t near = side; near + side <= columns; near += stride) {
        const auto size_at = [&](std::size_t at) {
            return at >= side && at + side <= columns ? std::abs(both.rise(at, side)) : 0;
        };
        if (const double size = size_at(near);
            size < limit || size < size_at(near - stride) || size < size_at(near + stride))
            continue;
        const std::size_t at = both.likeliest_edge(near, side);
        const auto next = steps.lower_bound(at - std::min(at, shortest_side));
        if (size_at(at) > 0 && (next == steps.end() || next->first > at + shortest_side) && lasts(both, at, side) &&
            is_sharp(both, at, side) && shares(upper, both, at, side) && shares(lower, both, at, side))
            steps.emplace(at, side);
    }
}

std::vector<IndexRange> stretches_between(const Steps& steps, std::size_t columns) {
    std::vector<IndexRange> stretches{{0, columns}};
    for (const auto& [at, side] : steps) {
        stretches.back().end = at;
        stretches.push_back({at, columns});
    }
    return stretches;
}

// Whether bringing two stretches to one level leaves less of a jump between them. On a slope it would make a large one,
// whose mask would cover the very pulse that had passed for a step.
bool levelling_helps(const Spectrogram& spectrogram, IndexRange before, IndexRange after, std::size_t side) {
    const std::size_t at = after.first;
    double gain = 0;
    for (const Strip& strip : spectrogram.strips) {
        const auto rise = [&](std::size_t earlier, std::size_t later) {
            const std::span cells = strip.cells;
            return robust_mean(cells.subspan(at, later)) - robust_mean(cells.subspan(at - earlier, earlier));
        };
        const double jump = 2 * rise(side / 2, side / 2) - rise(side, side); // in which a slope cancels
        const double left = jump - rise(before.size(), after.size());
        gain += strip.gamma_shape > 0 ? (jump * jump - left * left) / strip.gamma_shape : 0;
    }
    return gain > 0;
}

Steps steps_to_level(const Spectrogram& spectrogram, Steps steps) {
    for (;;) { // without a step, its neighbours have other stretches
        const std::vector<IndexRange> stretches = stretches_between(steps, spectrogram.columns());
        for (std::size_t i = 1; i < stretches.size(); ++i)
            if (!levelling_helps(spectrogram, stretches[i - 1], stretches[i], steps.at(stretches[i].first)))
                steps.erase(stretches[i].first);
        if (steps.size() + 1 == stretches.size())
            return steps;
    }
}

} // namespace

Stretches cut_at_steps(const Spectrogram& spectrogram, const DmPlan& plan) {
    const std::size_t columns = spectrogram.columns();
    // A side outlasts any pulse, unless it must be shorter to fit in the margin of a chunk of spectra. In voltages, a
    // very bright pulse leaks into every strip of a channel for as long as it takes to cross that.
    const double pulse =
        plan.widest_pulse() + (plan.coherent ? plan.largest_dm() * plan.band.channels.back().sweep : 0);
    const std::size_t lasting = whole_up(2 * pulse / to_double(spectrogram.column_samples));
    const std::size_t shortest = std::max(plan.coherent ? lasting : std::min(lasting, columns / 18), shortest_side);

    Steps steps;
    for (const std::vector<Strip>& halves : spectrogram.halvings(1))
        for (std::size_t i = 0; i < halves.size(); i += 2) {
            const Sums upper(halves[i]);
            const Sums lower(halves[i + 1]);
            const Sums both(upper, lower);
            for (std::size_t side = shortest; side <= columns / 4 && upper.variance * lower.variance > 0; side *= 4)
                add_steps(upper, lower, both, side, steps);
        }
    const Steps levelled = steps_to_level(spectrogram, steps);
    std::erase_if(steps, [&](const auto& step) { // a pulse on a slope may have passed for a step
        const auto [at, side] = step;
        return !levelled.contains(at) && !levelling_helps(spectrogram, {at - side, at}, {at, at + side}, side);
    });
    return {stretches_between(levelled, columns), stretches_between(steps, columns)};
}

} // namespace ozma::dispersed
