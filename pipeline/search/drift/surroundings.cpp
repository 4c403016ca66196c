#include "pipeline/search/drift/surroundings.hpp"

#include "pipeline/core/statistics.hpp"

namespace ozma::drift {
namespace {

// The median deviation of 2 * side_cells = 64 Gaussian values scatters by 15%, so this is four standard errors.
constexpr double ripple_scatter_ratio = 1.6;

// These are safety margins, and have no derivation.
constexpr double level_allowance_sigmas = 1.5; // a measured level is lowered by this many of its own standard errors,
constexpr double track_allowance_sigmas = 0.5; // or by this many of the track's, if that is more
constexpr double ripple_shape_fraction = 0.8;  // of the gamma shape, 1 / scatter^2, that is measured beside a track

// What lies on one side of a core.
struct Side {
    Side(const Sides& sides, std::size_t side, int core, const MedianLevel& by_median)
        : deviations(sides.ratios(side, core + 2, side_cells)), level(by_median.level_at(subtract_median(deviations))) {
    }

    std::vector<float> deviations; // from their median
    double level;
};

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

} // namespace

bool is_significant(double ratio, double gamma_shape, double log_chance) {
    return ratio > 1 && log_sum_chance(gamma_shape, ratio * gamma_shape) < log_chance;
}

Comb Sides::comb(std::size_t chirp, const Fit& fit, std::span<const RowNoise> noise) {
    return {chirp,         0,         noise,    {fit.track.start - reach * fit.width, fit.track.slope},
            2 * reach + 1, fit.width, fit.width};
}

Sides::Sides(std::span<const PowerSum> sums) : ratios_(sums.size()) {
    std::ranges::transform(sums, ratios_.begin(), [](const PowerSum& sum) { return static_cast<float>(sum.ratio()); });
}

std::vector<float> Sides::ratios(std::size_t side, int first, int count) const {
    const auto lowest = ratios_.begin() + reach + (side == 0 ? 1 - first - count : first);
    return {lowest, lowest + count};
}

// A pedestal lifts both sides, and falls by less over all of a core's reach than the track stands above it.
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

// It takes the lowest level and scatter that cores of several widths would have beside them.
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

bool stands_out(const Cutout& cutout, const Sides& sides, const Detection& detection, Core core) {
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

} // namespace ozma::drift
