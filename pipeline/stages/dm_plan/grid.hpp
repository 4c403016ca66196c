#pragma once

#include <cstddef>
#include <vector>

namespace ozma::dispersed {

/// How far apart trials may be, if a pulse midway between two is to lose at most the fraction `loss` of its S/N.
class Grid {
public:
    explicit Grid(double loss);

    /// Boxcar widths, from the last that is no wider than `narrowest` to the first that is as wide as `widest`.
    [[nodiscard]] std::vector<std::size_t> widths(double narrowest, double widest) const;
    /// The step that a boxcar of this width slides by: a power of two that divides the width.
    [[nodiscard]] std::size_t step_of(std::size_t width) const;
    /// By how much the sweeps of neighbouring DMs may differ, for pulses of this width.
    [[nodiscard]] double sweep_step(double width) const { return 8 * loss_ * width; }
    /// sweep_step() for a coherent filter, which cannot make a pulse narrower than one sample.
    [[nodiscard]] double coherent_sweep_step(double width) const;

private:
    double loss_;
    std::size_t min_steps_; // in a boxcar
    std::size_t octave_widths_;
};

/// From `low` to `high`, the centres of equal cells that are no larger than `step`.
std::vector<double> cell_centres(double low, double high, double step);

} // namespace ozma::dispersed
