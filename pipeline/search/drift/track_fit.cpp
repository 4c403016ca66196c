#include "pipeline/search/drift/track_fit.hpp"

namespace ozma::drift {

Fit hill_climb(const TrackPlan& plan, const Cutout& cutout, Fit fit, double cell, double coarsest, double finest) {
    constexpr std::array<std::array<double, 2>, 8> moves{
        {{1, 1}, {-1, -1}, {1, -1}, {-1, 1}, {1, 0}, {-1, 0}, {0, 1}, {0, -1}}};
    const Track from = fit.track;
    const double steepest = std::max(1.05 * plan.max_slope, std::abs(from.slope));
    const double last = to_double(std::max<std::size_t>(cutout.rows(), 2) - 1);
    for (double step = coarsest * cell; step >= finest * cell; step /= 2)
        for (std::size_t move = 0, failures = 0; failures < moves.size(); move = (move + 1) % moves.size()) {
            const auto [at_start, at_end] = moves[move];
            const Track next{fit.track.start + step * at_start, fit.track.slope + step * (at_end - at_start) / last};
            const bool near = std::abs(next.slope) <= steepest &&
                              std::max(std::abs(next.start - from.start), std::abs(next.at(last) - from.at(last))) <=
                                  fit_cells * cell;
            const PowerSum sum = near ? cutout.along(next, fit.width) : PowerSum{};
            failures = sum.snr() > fit.sum.snr() && near ? 0 : failures + 1;
            fit = failures == 0 ? Fit{next, fit.width, sum} : fit;
        }
    return fit;
}

Fit fit_width(const TrackPlan& plan, const Cutout& cutout, Fit fit, bool may_move) {
    for (const double factor : {0.5, 2.0})
        for (double width = fit.width * factor; fit.width * factor > 0.5 && width < surroundings / 2; width *= factor) {
            const Fit start{fit.track, std::max(width, 1.0), cutout.along(fit.track, std::max(width, 1.0))};
            const Fit next = may_move ? hill_climb(plan, cutout, start, fit.width, 0.5, 0.125) : start;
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
    return hill_climb(plan, cutout, {track, 1, cutout.along(track, 1)}, 1, 0.5, 0.125);
}

} // namespace ozma::drift
