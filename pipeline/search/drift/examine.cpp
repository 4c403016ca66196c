#include "pipeline/search/drift/examine.hpp"

#include "pipeline/core/statistics.hpp"
#include "pipeline/search/drift/fit.hpp"
#include "pipeline/search/drift/signal_model.hpp"

#include <numbers>

namespace ozma::drift {
namespace {

constexpr int side_cells = 32; // on each side, which give the level there
constexpr int wide_cells = 4;
constexpr int most_core_cells = 48;
constexpr double most_further_gain = 1.06; // from steps of less than a quarter of a cell

// A fit that has passed its threshold.
struct Finding {
    Fit fit; ///< as wide as a cell
    double log_chance = 0;
};

bool is_significant(double ratio, double gamma_shape, double log_chance) {
    return ratio > 1 && log_sum_chance(gamma_shape, ratio * gamma_shape) < log_chance;
}

std::optional<Finding> find_track(PowerWindow& power_window, const TrackPlan& plan, const TrackCrossing& crossing,
                                  std::span<const float> powers) {
    const Layer& layer = plan.layers[crossing.layer];
    const Track rough = track_of(plan, crossing);
    const double cell = plan.cell(rough.slope);
    const Cutout near(power_window, plan, layer.chirp, rough, (fit_cells + 1) * cell, powers);
    const auto passes = [](const Fit& fit, double log_chance, double gain = 1) {
        return is_significant(1 + gain * (fit.sum.ratio() - 1), fit.sum.gamma_shape(), log_chance);
    };
    Fit fit = climb(plan, near, {rough, cell, near.along(rough, cell)}, cell, 0.25, 0.25);
    if (passes(fit, plan.log_chance, most_further_gain))
        fit = climb(plan, near, fit, cell, 0.125, 0.125);
    if (layer.highest || layer.box == 2)
        if (const Fit narrow = fit_unsmeared(plan, near, rough, layer.box);
            narrow.sum.snr() > fit.sum.snr() && passes(narrow, plan.unsmeared_log_chance))
            return Finding{narrow, plan.unsmeared_log_chance};
    return passes(fit, plan.log_chance) ? std::optional(Finding{fit, plan.log_chance}) : std::nullopt;
}

// The signal's own cells on one side of its track. Medians over time tell them from a track that merely crosses.
int core_cells(const Cutout& cutout, const Fit& fit, double step) {
    const auto typical = [&](int cells) {
        return cutout.typical({fit.track.start + cells * step, fit.track.slope}, fit.width);
    };
    const double peak = std::max(typical(0).excess, fit.sum.ratio() - 1);
    const double scatter = 3 * typical(0).scatter;
    double lowest = peak;
    for (int cells = 1; cells < most_core_cells; ++cells) {
        const double excess = typical(cells).excess;
        const double skirt = 2.5 * peak / std::pow(std::numbers::pi * cells, 2);
        if (excess < scatter + skirt || excess > 1.5 * lowest + scatter) // the second is a neighbour's flank
            return cells - 1;
        lowest = std::min(lowest, excess);
    }
    return most_core_cells;
}

// The level of the track's own frequencies at other times, less its scatter. That shows where the band is not flat.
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
                if (const Sum cell = cutout.at(other, fit.track.at(to_double(row)), fit.width); cell.mean > 0)
                    ratios.push_back(static_cast<float>(cell.ratio()));
        if (ratios.size() < 3) // too few to outvote another signal
            continue;
        const double most = clip * by_median.level(ratios); // a median of so few would itself be biased
        for (const float ratio : ratios)
            sum += std::min<double>(ratio, most) / to_double(ratios.size());
        rows += 1;
        count += to_double(ratios.size());
    }
    return rows > 0
               ? sum / rows - std::max(1.5 / std::sqrt(gamma_shape * count), 0.5 / std::sqrt(fit.sum.gamma_shape()))
               : 1;
}

// The edge of a plateau, or a slice through a signal that drifts differently, is as high as one of its sides.
bool stands_out(const Cutout& cutout, const Finding& finding, std::array<int, 2> core) {
    const Fit& fit = finding.fit;
    const double cell = fit.width;
    const double gamma_shape = fit.sum.gamma_shape();
    const MedianLevel by_median(gamma_shape);
    std::array<double, 2> levels{};
    std::vector<float> deviations;
    for (const std::size_t side : {0U, 1U}) {
        std::vector<float> ratios;
        for (int cells = core[side] + 2; cells < core[side] + 2 + side_cells; ++cells)
            ratios.push_back(static_cast<float>(
                cutout.along({fit.track.start + (side == 0 ? -cells : cells) * cell, fit.track.slope}, fit.width)
                    .ratio()));
        levels[side] = by_median.level(ratios);
        const float middle = median(ratios);
        for (const float ratio : ratios)
            deviations.push_back(std::abs(ratio - middle));
    }
    const double noise = 1 / std::sqrt(gamma_shape);
    const double beside =
        std::abs(levels[0] - levels[1]) < noise ? (levels[0] + levels[1]) / 2 : std::ranges::max(levels);
    // A smeared track's sides are too far off to show a bend in the band, so its other times must.
    const double clear = cell * (std::ranges::max(core) + 2);
    const double apart = cell < 4 ? clear : std::min(clear, cell * std::max(2.0, to_double(cutout.rows()) / 3));
    const double level = std::max({1.0, beside, level_at_other_times(cutout, fit, apart)});
    // A bend in the band that the noise's level did not follow is broad, and its sides are far from that level too.
    if (core[0] + core[1] >= 2 * wide_cells &&
        std::max(std::abs(levels[0] - 1), std::abs(levels[1] - 1)) > (fit.sum.ratio() - 1) / 4)
        return false;
    // Where the band has a pattern, the sides scatter more than noise does. Chance seldom takes them beyond 1.6 times.
    const double scatter = median(deviations) / median_distance_sigmas / level;
    return is_significant(fit.sum.ratio() / level, scatter > 1.6 * noise ? 0.8 / (scatter * scatter) : gamma_shape,
                          finding.log_chance);
}

void add_kurtosis(Signal& signal, const Cutout& cutout, const Fit& fit) {
    double m = 0;
    double sum = 0;
    double squares = 0;
    for (std::size_t row = 0; row < cutout.rows(); ++row)
        if (const Sum cell = cutout.at(row, fit.track.at(to_double(row)), fit.width); cell.mean > 0) {
            m += 1;
            sum += cell.ratio();
            squares += cell.ratio() * cell.ratio();
        }
    if (m < 3)
        return;
    const double n = fit.sum.gamma_shape() / m;
    signal.kurtosis = (m * n + 1) / (m - 1) * (m * squares / (sum * sum) - 1);

    // On noise it has mean 1 and a long upper tail, for which a gamma distribution of the same skew stands in.
    const double deviation = std::sqrt(2 * n * (n + 1) * m * m / ((m - 1) * (m * n + 2) * (m * n + 3)));
    const double like = n * (n + 1) * m / (2 * (n + 4) * (n + 4));
    const double limit = 1 + deviation * (gamma_quantile(like, 1 - 1e-3) - 1) * std::sqrt(like);
    // A strong steady signal varies from row to row too, by where it falls among the bins.
    const double varies = m * squares / (sum * sum) - 1;
    signal.unsteady = *signal.kurtosis > limit && varies > 0.25 * std::pow(1 - m / sum, 2);
}

} // namespace

Track track_of(const TrackPlan& plan, const TrackCrossing& crossing) {
    const Layer& layer = plan.layers[crossing.layer];
    return {to_double(crossing.column) + to_double(layer.box - 1) / 2,
            layer.tree.slopes[crossing.slope] * to_double(layer.step())};
}

Verdict examine(PowerWindow& power_window, const TrackPlan& plan, const TrackCrossing& crossing,
                std::span<const float> powers) {
    const std::optional<Finding> finding = find_track(power_window, plan, crossing, powers);
    if (!finding)
        return {};
    Fit fit = finding->fit;
    const double cell = fit.width;
    const std::size_t chirp = plan.layers[crossing.layer].chirp;
    const Cutout cutout(power_window, plan, chirp, fit.track, surroundings * cell, powers);
    const auto core_of = [&] { return std::array{core_cells(cutout, fit, -cell), core_cells(cutout, fit, cell)}; };
    if (!stands_out(cutout, *finding, core_of()))
        return {.signal = {}, .is_broad = true};

    fit = climb(plan, cutout, plan.stored() ? fit_width(plan, cutout, fit) : fit, cell, 0.125, 1.0 / 64);
    const auto [below, above] = core_of();
    Signal signal{
        .track = fit.track, .sum = fit.sum, .kurtosis = {}, .wide = below + above >= wide_cells, .shadow = {}};
    add_kurtosis(signal, cutout, fit);
    const double half_width = (below + above) * cell / 2 + (plan.stored() ? std::max(cell, fit.width) / 2 : 0);
    signal.half_width = half_width + std::max(cell, fit.width);
    signal.shadow = shadow_of(plan, cutout, {fit.track.start + (above - below) * cell / 2, fit.track.slope}, cell,
                              half_width, chirp);
    return {std::move(signal)};
}

} // namespace ozma::drift
