#include "pipeline/stages/dm_plan/grid.hpp"

#include "pipeline/core/number.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

namespace ozma::dispersed {

// A boxcar that is r times too wide or too narrow keeps 1 / sqrt(r) of the S/N. Midway between widths that are a factor
// f apart, r = sqrt(f). So f may be (1 - loss)^-4, and an octave needs ln 2 / ln f widths.
Grid::Grid(double loss)
    : loss_(loss), min_steps_(std::min<std::size_t>(std::bit_ceil(whole_up(0.4 / loss - 1e-9)), 32)),
      octave_widths_(whole_up(std::numbers::ln2 / (-4 * std::log1p(-loss)))) {}

std::vector<std::size_t> Grid::widths(double narrowest, double widest) const {
    constexpr double slack = 1e-6; // a width that was given in seconds
    std::vector<std::size_t> widths;
    for (std::size_t rung = 0; widths.empty() || to_double(widths.back()) < widest * (1 - slack); ++rung) {
        const double ideal = std::exp2(to_double(rung) / to_double(octave_widths_));
        const std::size_t step = step_of(static_cast<std::size_t>(ideal));
        const std::size_t width = static_cast<std::size_t>(std::lround(ideal / to_double(step))) * step;
        if (to_double(width) <= narrowest * (1 + slack))
            widths.clear();
        if (widths.empty() || width > widths.back())
            widths.push_back(width);
    }
    return widths;
}

std::size_t Grid::step_of(std::size_t width) const {
    return std::bit_floor(std::max<std::size_t>(width / min_steps_, 1));
}

// A leftover sweep of D samples is a phase of pi D x^2, for x from -1/2 to 1/2 across the band. Its variance is (pi
// D)^2 / 180, and an impulse keeps about exp(-variance) of its peak power. D is at most half of the step.
double Grid::coherent_sweep_step(double width) const {
    return std::max(sweep_step(width), 2 * std::sqrt(-180 * std::log1p(-loss_)) / std::numbers::pi);
}

std::vector<double> cell_centres(double low, double high, double step) {
    std::vector<double> centres(std::max<std::size_t>(whole_up((high - low) / step), 1));
    for (std::size_t i = 0; i < centres.size(); ++i)
        centres[i] = std::lerp(low, high, (to_double(i) + 0.5) / to_double(centres.size()));
    return centres;
}

} // namespace ozma::dispersed
