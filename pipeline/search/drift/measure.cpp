#include "pipeline/search/drift/measure.hpp"

#include "pipeline/core/statistics.hpp"
#include "pipeline/search/drift/profile.hpp"
#include "pipeline/stages/noise/blocks.hpp"

#include <numbers>

namespace ozma::drift {
namespace {

constexpr int least_profile_cells = 3;     // from this width on, the best sum may not have the right slope
constexpr double least_lifting_ratio = 30; // a weaker signal's skirt is under the noise two bins away
// A tone between two bins has (2 / pi)^2 = 1 / 2.47 of its power in each, and leaks 1 / (pi d)^2 of it to d bins away.
constexpr double most_power_over_peak = 2.5;

// These are safety margins, and have no derivation.
constexpr double most_aligned_loss = 1.5; // the track through the middle of a wide signal is not its luckiest one
constexpr double neighbour_rise = 1.5;    // power that rises by this factor, away from a track, is another signal's

// How many cells on one side of the track belong to the signal. Medians over time ignore tracks that merely cross.
int core_cells(const Cutout& cutout, const Fit& fit, double step, double pedestal) {
    const auto typical = [&](int cells) {
        const Cutout::MedianExcess there =
            cutout.median_along({fit.track.start + cells * step, fit.track.slope}, fit.width);
        return Cutout::MedianExcess{(1 + there.excess) / (1 + pedestal) - 1, there.scatter};
    };
    const Cutout::MedianExcess on_track = typical(0);
    const double peak = std::max(on_track.excess, fit.sum.ratio() / (1 + pedestal) - 1);
    const double scatter = 3 * on_track.scatter;
    double lowest = peak;
    for (int cells = 1; cells < most_core_cells; ++cells) {
        const double excess = typical(cells).excess;
        const double skirt = most_power_over_peak * peak / std::pow(std::numbers::pi * cells, 2);
        if (excess < scatter + skirt || excess > neighbour_rise * lowest + scatter)
            return cells - 1;
        lowest = std::min(lowest, excess);
    }
    return most_core_cells;
}

PowerSum against_level(const PowerSum& sum, double level) {
    return {(sum.ratio() / level - 1) * sum.mean, sum.mean, sum.variance};
}

// In a short spectrum, a bright signal's skirt and sidebands lift the level of all of it. The quietest cells on both
// sides then lie well below that level, and give the true one. Returns the track's sum against it.
PowerSum against_quiet_sides(const Cutout& cutout, const Fit& fit, double cell, Core core) {
    if (fit.sum.ratio() < least_lifting_ratio)
        return fit.sum;
    double level = 0;
    for (const std::size_t side : {0U, 1U}) {
        std::vector<double> ratios;
        for (int cells = core[side] + 2; cells < core[side] + 2 + side_cells; ++cells)
            if (const PowerSum sum =
                    cutout.along({fit.track.start + (side == 0 ? -cells : cells) * cell, fit.track.slope}, cell);
                2 * sum.mean * fit.width > fit.sum.mean * cell)
                ratios.push_back(sum.ratio());
        level = std::max(level, ratios.size() < 8 ? 1 : value_at_rank(ratios, ratios.size() / 4));
    }
    // Noise puts that quartile two thirds of a standard deviation below 1. A level within three of them is left alone.
    const double deviation = 1 / std::sqrt(fit.sum.gamma_shape() * cell / fit.width);
    const Estimate quiet{static_cast<float>(std::log(std::max(level, 1e-3)) + median_distance_sigmas * deviation),
                         static_cast<float>(std::max(deviation, 0.03))};
    return against_level(fit.sum, std::exp(quiet.belief(0) * std::min(quiet.value, 0.0F)));
}

// The generalised spectral kurtosis estimator (Nita & Gary 2010, MNRAS 406, L60), for m rows of n powers each.
void add_kurtosis(Signal& signal, const Cutout& cutout, const Fit& fit) {
    double m = 0;
    double sum = 0;
    double squares = 0;
    for (std::size_t row = 0; row < cutout.rows(); ++row)
        if (const PowerSum cell = cutout.at(row, fit.track.at(to_double(row)), fit.width); cell.mean > 0) {
            m += 1;
            sum += cell.ratio();
            squares += cell.ratio() * cell.ratio();
        }
    if (m < 3)
        return;
    const double n = fit.sum.gamma_shape() / m;
    signal.kurtosis = (m * n + 1) / (m - 1) * (m * squares / (sum * sum) - 1);

    // On noise the estimator has mean 1 and a long upper tail. A gamma distribution with the same skew, of shape
    // `tail_shape`, gives the limit that noise exceeds once in a thousand times.
    const double deviation = std::sqrt(2 * n * (n + 1) * m * m / ((m - 1) * (m * n + 2) * (m * n + 3)));
    const double tail_shape = n * (n + 1) * m / (2 * (n + 4) * (n + 4));
    const double limit = 1 + deviation * (gamma_quantile(tail_shape, 1 - 1e-3) - 1) * std::sqrt(tail_shape);
    // A strong steady signal varies too as it moves through the bins, so the rows' standard deviation must also exceed
    // half of their mean excess. Both sides of that test are squared, and divided by the squared mean.
    const double varies = m * squares / (sum * sum) - 1;
    signal.unsteady = *signal.kurtosis > limit && varies > 0.25 * std::pow(1 - m / sum, 2);
}

} // namespace

Verdict measure(const TrackPlan& plan, std::size_t chirp, const Cutout& cutout, const Sides& sides,
                const Detection& detection, const CutAround& cut_around) {
    Fit fit = detection.fit;
    const double cell = fit.width;
    std::optional<Cutout> around(cutout);
    const double pedestal = pedestal_under(sides, fit);
    const auto core_of = [&] {
        return Core{core_cells(*around, fit, -cell, pedestal), core_cells(*around, fit, cell, pedestal)};
    };
    if (!stands_out(cutout, sides, detection, core_of()))
        return {.signal = {}, .is_broad = true};

    fit = plan.stored() ? fit_width(plan, cutout, fit) : fit;
    fit = hill_climb(plan, cutout, fit.track, fit.width, cell, 0.125, 1.0 / 64);
    Core core = core_of();
    const auto extent = [&] { return std::max((core[0] + core[1] + 1) * cell, fit.width); };
    if (extent() >= least_profile_cells * cell)
        if (const std::optional<Track> aligned = align_profile(plan, cutout, fit.track, fit.width, extent())) {
            around.emplace(cut_around(*aligned));
            fit = {*aligned, fit.width, around->along(*aligned, fit.width)};
            if (!is_significant(1 + most_aligned_loss * (fit.sum.ratio() - 1), fit.sum.gamma_shape(),
                                detection.log_chance))
                return {.signal = {}, .is_broad = true};
            fit = plan.stored() ? fit_width(plan, *around, fit, false) : fit;
            core = core_of();
        }

    const auto [below, above] = core;
    Signal signal{.track = fit.track,
                  .sum = pedestal > 0 ? against_level(fit.sum, 1 + pedestal)
                                      : against_quiet_sides(*around, fit, cell, core),
                  .kurtosis = {},
                  .width = {},
                  .model = {}};
    if ((below + above) * cell >= wide_cells * std::min(cell, plan.cell(fit.track.slope)))
        signal.width = profile_width(plan, *around, fit.track, extent());
    add_kurtosis(signal, *around, fit);
    const double half_width = (below + above) * cell / 2 + (plan.stored() ? std::max(cell, fit.width) / 2 : 0);
    signal.half_width = half_width + std::max(cell, fit.width);
    signal.model = model_signal(plan, *around, {fit.track.start + (above - below) * cell / 2, fit.track.slope}, cell,
                                half_width, chirp);
    return {std::move(signal)};
}

} // namespace ozma::drift
