#include "pipeline/stages/track_sum/climb.hpp"

namespace ozma::drift {

Climb::Climb(const Grid& grid, Track its_start, double cell, double coarsest, double finest)
    : from(its_start), step(finest * cell), slope_step(step / to_double(std::max<std::size_t>(grid.rows, 2) - 1)),
      coarsest_steps(static_cast<int>(coarsest / finest)), reach(static_cast<int>(fit_cells / finest)) {
    const double steepest = std::max(1.05 * grid.max_slope, std::abs(from.slope));
    const auto steps_in = [&](double slope) { return static_cast<int>(std::min(slope / slope_step, 2.0 * reach)); };
    least_tilt = -steps_in(steepest + from.slope);
    most_tilt = steps_in(steepest - from.slope);
}

bool Climb::allows(Ends ends) const {
    const int tilt = ends.last - ends.first;
    return std::max(std::abs(ends.first), std::abs(ends.last)) <= reach && least_tilt <= tilt && tilt <= most_tilt;
}

Summit Climb::run(const std::function<PowerSum(Track)>& sum_along) const {
    Summit best{{}, sum_along(from)};
    for (int steps = coarsest_steps; steps > 0; steps /= 2)
        for (std::size_t move = 0, failures = 0; failures < climb_moves.size();
             move = (move + 1) % climb_moves.size()) {
            ++failures;
            if (const Ends next = best.ends.moved(climb_moves.at(move), steps); allows(next))
                if (const PowerSum sum = sum_along(track_at(next)); sum.snr() > best.sum.snr()) {
                    best = {next, sum};
                    failures = 0;
                }
        }
    return best;
}

} // namespace ozma::drift
