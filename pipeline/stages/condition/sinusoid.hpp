// Fits a sinusoid whose amplitude and phase may wander.
//
// The model is Re(A(t) exp(2 pi i f t)), where the complex amplitude A is a cubic B-spline. It is linear in the
// spline's coefficients, so weighted least squares fit it, up to the series' ends and across its gaps. A is first a
// straight line, and gets more pieces for as long as they explain more than noise would. So the fit takes a band that
// is no wider than the line.
#pragma once

#include "pipeline/stages/condition/spline.hpp"

#include <complex>
#include <span>
#include <vector>

namespace ozma::dispersed {

struct Sinusoid {
    double frequency = 0;                    ///< the mean, in turns a sample
    std::vector<std::complex<float>> wave{}; ///< [sample]: the analytic signal, whose real part is the fit
};

/// One of amplitude 1 and `count` samples.
Sinusoid steady_sinusoid(double frequency, std::size_t count);

/// Improves a fit, or makes the first from its frequency alone. `residual` lacks the sinusoid, before and after.
/// `variance` is that of white noise with the residual's power near the frequency.
void refit(Sinusoid& sinusoid, std::span<float> residual, std::span<const float> weights, double variance);

/// The normal equations for the A(t) in Re(A(t) carrier), in blocks within which A is taken as constant. `weighted` are
/// the values times their weights.
std::vector<SplineBlock<2>> demodulate(std::span<const float> weighted, std::span<const float> weights,
                                       std::span<const std::complex<float>> carrier);

/// A weighted mean that follows drifts, and holds nothing of a signal that repeats at this frequency.
std::vector<float> running_mean(std::span<const float> values, std::span<const float> weights, double frequency);
/// The values less that mean, times their weights.
std::vector<float> high_passed(std::span<const float> values, std::span<const float> weights, double frequency);

} // namespace ozma::dispersed
