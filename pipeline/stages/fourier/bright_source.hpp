// Subtracts a bright source from the series of any DM, in orbit or not, so that what it hides can be searched.
//
// The source is modelled in the time domain, which takes its sidelobes and its aliased harmonics with it:
//
//     brightness(t) * profile(turns(t) + wander(t))
//
// `turns` is the Spin's polynomial, and the other three are linear splines, each with as many knots as the data call
// for. The spin, the brightness and the wander are fitted once, by Gauss-Newton steps at the source's own DM. Each
// series has its own profile, which is a least-squares fold along that phase.
#pragma once

#include "pipeline/stages/fourier/accel_grid.hpp"

namespace ozma::dispersed {

/// Straight lines between values that are evenly spaced from 0 to 1.
struct LinearSpline {
    std::vector<double> knots{0, 0};

    [[nodiscard]] double at(double x) const;
    [[nodiscard]] double slope_at(double x) const;
};

/// A series of the whole run, in which noise has about the variance 1.
struct RunSeries {
    RunSeries(const DmPlan& plan, std::size_t octave, std::span<float> its_values)
        : values(its_values),
          step(static_cast<double>(plan.octaves[octave].bin) / static_cast<double>(plan.band.samples)) {}

    std::span<float> values;
    double step; ///< a bin, as a fraction of the run
};

class BrightSource {
public:
    /// At the spin `near`, the pulses may drift by about their width over the run. `duty` is that width, in turns.
    BrightSource(const RunSeries& series, const Spin& near, double duty);

    /// Fits it again, to a series that holds less of other sources.
    void refit(const RunSeries& series);
    /// Whether its brightness or its phase has needed more than a straight line.
    [[nodiscard]] bool varies() const { return brightness_.knots.size() + wander_.knots.size() > 4; }
    /// Threads may call this at once.
    void subtract_from(const RunSeries& series) const;

private:
    template <typename Visit>
    void for_each_bin(const RunSeries& series, Visit visit) const;
    [[nodiscard]] std::pair<LinearSpline, double> fold(const RunSeries& series, std::size_t phases) const;
    void choose_phases(const RunSeries& series);
    void improve(const RunSeries& series, bool may_vary);

    Spin spin_;
    double duty_;
    std::size_t phases_ = 0; // of a profile
    LinearSpline brightness_{{1, 1}};
    LinearSpline wander_{};
};

void subtract_all(std::span<const BrightSource> sources, const RunSeries& series);

} // namespace ozma::dispersed
