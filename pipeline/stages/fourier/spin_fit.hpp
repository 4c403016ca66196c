// Fits a source's phase, frequency, acceleration and jerk to all its harmonics at once, with a Gaussian pulse as the
// template. Unlike the search's sum of powers, this uses their phases, and so is as good as a fold.
#pragma once

#include "pipeline/stages/fourier/harmonics.hpp"

namespace ozma::dispersed {

/// Phases and widths are in turns.
struct SpinFit {
    Spin spin;
    Spin error{};
    double phase = 0; ///< Spin::turns_at() at the pulses' centres
    double phase_error = 0;
    double deviation = 0; ///< of the template
    double curvature = 0; ///< as in Timing
    double snr = 0;       ///< with the template
    double boxcar_snr = 0;
    double boxcar_width = 0;
    std::vector<double> powers{}; ///< as Harmonics has them
};

/// The plan's ranges of drift and bend hold back what the data leave open.
SpinFit fit_spin(const SeriesSpectrum& spectrum, const Spin& near, const FourierPlan& plan,
                 const Harmonics::IsTaken& is_taken);

/// The template's S/N in another spectrum, at the same spin and the best phase.
double template_snr(const SeriesSpectrum& spectrum, const SpinFit& fit);

} // namespace ozma::dispersed
