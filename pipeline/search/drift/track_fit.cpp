#include "pipeline/search/drift/track_fit.hpp"

namespace ozma::drift {

Fit hill_climb(const TrackPlan& plan, const Cutout& cutout, Track track, double width, double cell, double coarsest,
               double finest) {
    const Climb climb(plan, track, cell, coarsest, finest);
    const Summit summit = climb.run([&](Track next) { return cutout.along(next, width); });
    return {climb.track_at(summit.ends), width, summit.sum};
}

Fit fit_width(const TrackPlan& plan, const Cutout& cutout, Fit fit, bool may_move) {
    for (const double factor : {0.5, 2.0})
        for (double width = fit.width * factor; fit.width * factor > 0.5 && width < surroundings / 2; width *= factor) {
            const double own = std::max(width, 1.0);
            const Fit next = may_move ? hill_climb(plan, cutout, fit.track, own, fit.width, 0.5, 0.125)
                                      : Fit{fit.track, own, cutout.along(fit.track, own)};
            if (next.sum.snr() <= fit.sum.snr())
                break;
            fit = next;
        }
    return fit;
}

Fit fit_unsmeared(const TrackPlan& plan, const Cutout& cutout, Track track, std::size_t box) {
    const double last = to_double(std::max<std::size_t>(cutout.rows(), 2) - 1);
    for (; box >= 2; box /= 2) {
        const Track from = track;
        const double step = to_double(box) / 4;
        double best = std::numeric_limits<double>::lowest();
        for (int at_start = -3; at_start <= 3; ++at_start)
            for (int at_end = -3; at_end <= 3; ++at_end) {
                const Track next{from.start + step * at_start, from.slope + step * (at_end - at_start) / last};
                double sum = 0;
                for (std::size_t row = 0; row < cutout.rows(); ++row)
                    sum += cutout.peak(row, next.at(to_double(row)), step).first;
                track = sum > best ? next : track;
                best = std::max(best, sum);
            }
    }
    return hill_climb(plan, cutout, track, 1, 1, 0.5, 0.125);
}

} // namespace ozma::drift
