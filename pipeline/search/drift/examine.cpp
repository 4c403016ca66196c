// The Taylor tree rounds its tracks to whole columns and has a low threshold, so most crossings are noise. examine()
// decides in three steps:
//
// 1. Fit the track's start and slope freely, by hill climbing. The fitted sum must pass the true threshold.
// 2. Test the sum again, against the local level: beside the track, and at the track's frequencies at other times. This
//    rejects bends in the bandpass and slices through broad signals.
// 3. Refine the fit, take a wide signal's drift from its edges, measure the spectral kurtosis, and build the signal
//    model.
//
// The first step fetches only the cells near the track, and the second begins with sums that the window makes. So the
// wide cutout is fetched for little but signals.
//
//     | side_cells | gap | core | track | core | gap | side_cells |   -> frequency
#include "pipeline/search/drift/examine.hpp"

#include "pipeline/core/statistics.hpp"
#include "pipeline/search/drift/profile.hpp"
#include "pipeline/search/drift/track_fit.hpp"
#include "pipeline/stages/noise/blocks.hpp"

#include <numbers>

namespace ozma::drift {
namespace {

constexpr int side_cells = 32;             // on each side, which give the level there
constexpr int wide_cells = 4;              // a core this wide is flagged
constexpr int least_profile_cells = 3;     // from this width on, the best sum may not have the right slope
constexpr double least_lifting_ratio = 30; // a weaker signal's skirt is under the noise two bins away
constexpr int most_core_cells = 48;
// Steps of a quarter of a cell end within an eighth of the peak, where a tone keeps sinc^2(1/8) = 1 / 1.053 of its
// power. A fit that would fail even with this gain is not refined.
constexpr double most_further_gain = 1.06;
// A tone between two bins has (2 / pi)^2 = 1 / 2.47 of its power in each, and leaks 1 / (pi d)^2 of it to d bins away.
constexpr double most_power_over_peak = 2.5;
// The median deviation of 2 * side_cells = 64 Gaussian values scatters by 15%, so this is four standard errors.
constexpr double ripple_scatter_ratio = 1.6;

// These are safety margins, and have no derivation.
constexpr double most_aligned_loss = 1.5; // the track through the middle of a wide signal is not its luckiest one
constexpr double neighbour_rise = 1.5;    // power that rises by this factor, away from a track, is another signal's
constexpr double level_allowance_sigmas = 1.5; // a measured level is lowered by this many of its own standard errors,
constexpr double track_allowance_sigmas = 0.5; // or by this many of the track's, if that is more
constexpr double ripple_shape_fraction = 0.8;  // of the gamma shape, 1 / scatter^2, that is measured beside a track

// A fit that has passed its threshold, `log_chance`.
struct Detection {
    Fit fit; ///< as wide as a cell
    double log_chance = 0;
};

bool is_significant(double ratio, double gamma_shape, double log_chance) {
    return ratio > 1 && log_sum_chance(gamma_shape, ratio * gamma_shape) < log_chance;
}

// The sums along the tracks that run beside a fitted one, a cell apart, as far as its widest core and sides reach.
class Sides {
public:
    static Comb comb(std::size_t chirp, const Fit& fit, std::span<const RowNoise> noise) {
        return {chirp,         0,         noise,    {fit.track.start - reach * fit.width, fit.track.slope},
                2 * reach + 1, fit.width, fit.width};
    }

    explicit Sides(std::vector<PowerSum> sums) : sums_(std::move(sums)) {}

    // Those of `count` tracks on side 0 (below) or 1, from `first` cells out.
    [[nodiscard]] std::vector<float> ratios(std::size_t side, int first, int count) const {
        std::vector<float> ratios;
        for (int cells = first; cells < first + count; ++cells) {
            const int tooth = reach + (side == 0 ? -cells : cells);
            ratios.push_back(static_cast<float>(sums_[static_cast<std::size_t>(tooth)].ratio()));
        }
        return ratios;
    }

private:
    static constexpr int reach = most_core_cells + 1 + side_cells;

    std::vector<PowerSum> sums_;
};

// What lies on one side of a core.
struct Side {
    Side(const Sides& sides, std::size_t side, int core, const MedianLevel& by_median)
        : deviations(sides.ratios(side, core + 2, side_cells)), level(by_median.level(deviations)) {
        const float middle = median(deviations);
        for (float& ratio : deviations)
            ratio = std::abs(ratio - middle);
    }

    std::vector<float> deviations; // from their median
    double level;
};

std::optional<Detection> find_track(const TrackPlan& plan, const Cutout& near, const TrackCrossing& crossing) {
    const Layer& layer = plan.layers[crossing.layer];
    const Track rough = track_of(plan, crossing);
    const double cell = plan.cell(rough.slope);
    const auto passes = [](const Fit& fit, double log_chance, double gain = 1) {
        return is_significant(1 + gain * (fit.sum.ratio() - 1), fit.sum.gamma_shape(), log_chance);
    };
    Fit fit = hill_climb(plan, near, {rough, cell, near.along(rough, cell)}, cell, 0.25, 0.25);
    if (passes(fit, plan.log_chance, most_further_gain))
        fit = hill_climb(plan, near, fit, cell, 0.125, 0.125);
    if (layer.highest || layer.box == 2)
        if (const Fit narrow = fit_unsmeared(plan, near, rough, layer.box);
            narrow.sum.snr() > fit.sum.snr() && passes(narrow, plan.unsmeared_log_chance))
            return Detection{narrow, plan.unsmeared_log_chance};
    return passes(fit, plan.log_chance) ? std::optional(Detection{fit, plan.log_chance}) : std::nullopt;
}

// The excess of a broad signal that the track rides on, or 0. That lifts both sides, and falls by less over all of a
// core's reach than the track stands above it.
double pedestal_under(const Sides& sides, const Fit& fit) {
    constexpr int band_cells = 20;
    const MedianLevel by_median(fit.sum.gamma_shape());
    const auto from = [&](int first) {
        double sum = 0;
        for (const std::size_t side : {0U, 1U}) {
            std::vector<float> ratios = sides.ratios(side, first, band_cells);
            sum += by_median.level(ratios);
        }
        return sum / 2 - 1;
    };
    const double near = from(wide_cells);
    if (near < 4 / std::sqrt(by_median.level_shape(2 * band_cells)))
        return 0;
    const double far = from(most_core_cells - band_cells);
    return far > near / 2 && 2 * std::abs(near - far) < fit.sum.ratio() - 1 - near ? near : 0;
}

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

// The mean level at the track's frequencies in rows where the track is at least `least_distance` columns away, less an
// allowance for noise. It exceeds 1 where the bandpass has a bump that the noise level did not follow.
double level_at_other_times(const Cutout& cutout, const Fit& fit, double least_distance) {
    constexpr std::size_t samples = 32;
    const double reach = surroundings * fit.width / std::abs(fit.track.slope); // in rows
    const std::size_t step = static_cast<std::size_t>(std::min(to_double(cutout.rows()), 2 * reach)) / samples + 1;
    const double gamma_shape = fit.sum.gamma_shape() / to_double(cutout.rows());
    const MedianLevel by_median(gamma_shape);
    const double clip = gamma_quantile(gamma_shape, 0.9999);
    std::vector<float> ratios;
    double sum = 0;
    double rows = 0;
    double count = 0;
    for (std::size_t row = 0; row < cutout.rows(); ++row) {
        ratios.clear();
        for (auto other = row % step + static_cast<std::size_t>(std::max(to_double(row) - reach, 0.0));
             to_double(other) < std::min(to_double(cutout.rows()), to_double(row) + reach) && cutout.has_data(row);
             other += step)
            if (std::abs(fit.track.slope * (to_double(other) - to_double(row))) >= least_distance)
                if (const PowerSum cell = cutout.at(other, fit.track.at(to_double(row)), fit.width); cell.mean > 0)
                    ratios.push_back(static_cast<float>(cell.ratio()));
        if (ratios.size() < 3) // too few to outvote another signal
            continue;
        const double most = clip * by_median.level(ratios); // a median of so few would itself be biased
        for (const float ratio : ratios)
            sum += std::min<double>(ratio, most) / to_double(ratios.size());
        rows += 1;
        count += to_double(ratios.size());
    }
    return rows > 0 ? sum / rows - std::max(level_allowance_sigmas / std::sqrt(gamma_shape * count),
                                            track_allowance_sigmas / std::sqrt(fit.sum.gamma_shape()))
                    : 1;
}

double level_beside(const Fit& fit, std::array<double, 2> levels) {
    const double noise = 1 / std::sqrt(fit.sum.gamma_shape());
    return std::abs(levels[0] - levels[1]) < noise ? (levels[0] + levels[1]) / 2 : std::ranges::max(levels);
}

// Where the band has ripple, the sides scatter more than noise does, and their scatter sets the gamma shape.
bool exceeds(const Detection& detection, double level, double median_deviation) {
    const PowerSum& sum = detection.fit.sum;
    const double scatter = median_deviation / median_distance_sigmas / level;
    const double local_shape = scatter > ripple_scatter_ratio / std::sqrt(sum.gamma_shape())
                                   ? ripple_shape_fraction / (scatter * scatter)
                                   : sum.gamma_shape();
    return is_significant(sum.ratio() / level, local_shape, detection.log_chance);
}

// Whether stands_out() could hold, with the lowest level and scatter that cores of several widths would have beside
// them.
bool may_stand_out(const Sides& sides, const Detection& detection) {
    constexpr int core_step = side_cells / 4;
    const MedianLevel by_median(detection.fit.sum.gamma_shape());
    constexpr double unknown = std::numeric_limits<double>::infinity();
    std::array<double, 2> levels{unknown, unknown};
    double deviation = unknown;
    for (const std::size_t side : {0U, 1U})
        for (int core = 0; core <= most_core_cells; core += core_step) {
            Side own(sides, side, core, by_median);
            levels[side] = std::min(levels[side], own.level);
            deviation = std::min<double>(deviation, median(own.deviations));
        }
    const double half_noise = 0.5 / std::sqrt(detection.fit.sum.gamma_shape()); // see level_beside()
    return exceeds(detection, std::max({1.0, (levels[0] + levels[1]) / 2, std::ranges::max(levels) - half_noise}),
                   deviation);
}

// Whether the track is still significant against its local level. The edge of a plateau is not, nor is a slice through
// a signal with another drift: each is no higher than one of its sides.
bool stands_out(const Cutout& cutout, const Sides& sides, const Detection& detection, std::array<int, 2> core) {
    const Fit& fit = detection.fit;
    const double cell = fit.width;
    const MedianLevel by_median(fit.sum.gamma_shape());
    Side below(sides, 0, core[0], by_median);
    const Side above(sides, 1, core[1], by_median);
    const std::array levels{below.level, above.level};
    // A smeared track's sides are too far off to show a bend in the band, so its other times must.
    const double clear = cell * (std::ranges::max(core) + 2);
    const double apart = cell < 4 ? clear : std::min(clear, cell * std::max(2.0, to_double(cutout.rows()) / 3));
    const double level = std::max({1.0, level_beside(fit, levels), level_at_other_times(cutout, fit, apart)});
    // A bend in the band that the noise's level did not follow is broad, and its sides are far from that level too.
    if (core[0] + core[1] >= 2 * wide_cells &&
        std::max(std::abs(levels[0] - 1), std::abs(levels[1] - 1)) > (fit.sum.ratio() - 1) / 4)
        return false;
    below.deviations.insert(below.deviations.end(), above.deviations.begin(), above.deviations.end());
    return exceeds(detection, level, median(below.deviations));
}

PowerSum against_level(const PowerSum& sum, double level) {
    return {(sum.ratio() / level - 1) * sum.mean, sum.mean, sum.variance};
}

// In a short spectrum, a bright signal's skirt and sidebands lift the level of all of it. The quietest cells on both
// sides then lie well below that level, and give the true one. Returns the track's sum against it.
PowerSum against_quiet_sides(const Cutout& cutout, const Fit& fit, double cell, std::array<int, 2> core) {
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

// The second step's end, and the third. `first` lies around the detected track.
Verdict measure(PowerWindow& power_window, const TrackPlan& plan, std::size_t chirp, Cutout first, const Sides& sides,
                const Detection& detection) {
    Fit fit = detection.fit;
    const double cell = fit.width;
    std::optional<Cutout> around(std::move(first));
    const double pedestal = pedestal_under(sides, fit);
    const auto core_of = [&] {
        return std::array{core_cells(*around, fit, -cell, pedestal), core_cells(*around, fit, cell, pedestal)};
    };
    if (!stands_out(*around, sides, detection, core_of()))
        return {.signal = {}, .is_broad = true};

    fit = hill_climb(plan, *around, plan.stored() ? fit_width(plan, *around, fit) : fit, cell, 0.125, 1.0 / 64);
    std::array core = core_of();
    const auto extent = [&] { return std::max((core[0] + core[1] + 1) * cell, fit.width); };
    if (extent() >= least_profile_cells * cell)
        if (const std::optional<Track> aligned = align_profile(plan, *around, fit.track, fit.width, extent())) {
            const Cut cut = Cutout::around(plan, chirp, *aligned, surroundings * cell);
            const std::span<const RowNoise> noise = around->noise();
            around.emplace(plan, cut, power_window.cut_one(cut), noise);
            fit = {*aligned, fit.width, around->along(*aligned, fit.width)};
            if (!is_significant(1 + most_aligned_loss * (fit.sum.ratio() - 1), fit.sum.gamma_shape(),
                                detection.log_chance))
                return {.signal = {}, .is_broad = true};
            fit = plan.stored() ? fit_width(plan, *around, fit, false) : fit;
            core = core_of();
        }

    const Cutout& cutout = *around;
    const auto [below, above] = core;
    Signal signal{.track = fit.track,
                  .sum = pedestal > 0 ? against_level(fit.sum, 1 + pedestal)
                                      : against_quiet_sides(cutout, fit, cell, core),
                  .kurtosis = {},
                  .width = {},
                  .model = {}};
    if ((below + above) * cell >= wide_cells * std::min(cell, plan.cell(fit.track.slope)))
        signal.width = profile_width(plan, cutout, fit.track, extent());
    add_kurtosis(signal, cutout, fit);
    const double half_width = (below + above) * cell / 2 + (plan.stored() ? std::max(cell, fit.width) / 2 : 0);
    signal.half_width = half_width + std::max(cell, fit.width);
    signal.model = model_signal(plan, cutout, {fit.track.start + (above - below) * cell / 2, fit.track.slope}, cell,
                                half_width, chirp);
    return {std::move(signal)};
}

} // namespace

Track track_of(const TrackPlan& plan, const TrackCrossing& crossing) {
    const Layer& layer = plan.layers[crossing.layer];
    return {to_double(crossing.column) + to_double(layer.box - 1) / 2,
            layer.tree.slopes[crossing.slope] * to_double(layer.step())};
}

std::vector<Verdict> examine(PowerWindow& power_window, const TrackPlan& plan, const Coverage& coverage,
                             std::span<const TrackCrossing> crossings) {
    std::vector<std::vector<RowNoise>> noise; // [crossing]
    std::vector<Cut> near;
    for (const TrackCrossing& crossing : crossings) {
        const Track rough = track_of(plan, crossing);
        noise.push_back(coverage.along(rough));
        near.push_back(
            Cutout::around(plan, plan.layers[crossing.layer].chirp, rough, (fit_cells + 1) * plan.cell(rough.slope)));
    }

    std::vector<std::pair<std::size_t, Detection>> detections; // with their crossings
    std::vector<Comb> combs;
    for_each_cut(power_window, near, [&](std::size_t index, std::vector<float> cells) {
        if (const std::optional<Detection> detection =
                find_track(plan, {plan, near[index], std::move(cells), noise[index]}, crossings[index])) {
            detections.emplace_back(index, *detection);
            combs.push_back(Sides::comb(near[index].chirp, detection->fit, noise[index]));
        }
    });

    std::vector<Verdict> verdicts(crossings.size());
    std::vector<std::pair<std::size_t, Sides>> hopeful; // with their detections
    std::vector<Cut> wide;
    std::vector<std::vector<PowerSum>> sums = power_window.sum(combs);
    for (std::size_t i = 0; i < detections.size(); ++i) {
        const auto& [index, detection] = detections[i];
        Sides sides(std::move(sums[i]));
        verdicts[index].is_broad = !may_stand_out(sides, detection);
        if (!verdicts[index].is_broad) {
            hopeful.emplace_back(i, std::move(sides));
            wide.push_back(
                Cutout::around(plan, near[index].chirp, detection.fit.track, surroundings * detection.fit.width));
        }
    }

    for_each_cut(power_window, wide, [&](std::size_t i, std::vector<float> cells) {
        const auto& [index, detection] = detections[hopeful[i].first];
        verdicts[index] = measure(power_window, plan, wide[i].chirp, {plan, wide[i], std::move(cells), noise[index]},
                                  hopeful[i].second, detection);
    });
    return verdicts;
}

} // namespace ozma::drift
