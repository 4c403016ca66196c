#include "pipeline/stages/fourier/spin_fit.hpp"

#include "pipeline/core/number.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

namespace ozma::dispersed {
namespace {

using Amplitudes = std::vector<std::complex<double>>; // [harmonic]

constexpr double two_pi = 2 * std::numbers::pi;
constexpr std::size_t most_fitted = 256; // harmonics
constexpr double template_reach = 0.5;   // a Gaussian's harmonics are under 1% beyond this over its deviation

// The transform of a Gaussian pulse. It is zero where a harmonic is taken.
std::vector<double> gaussian_for(std::span<const double> powers, double deviation) {
    std::vector<double> weights(std::min(powers.size(), whole_up(template_reach / deviation)));
    for (std::size_t k = 1; k <= weights.size(); ++k)
        weights[k - 1] = powers[k - 1] > 0 ? std::exp(-std::pow(two_pi * to_double(k) * deviation, 2) / 2) : 0;
    return weights;
}

// The sum of weights^2 (2 pi k)^order.
double moment_of(std::span<const double> weights, int order) {
    double sum = 0;
    for (std::size_t k = 1; k <= weights.size(); ++k)
        sum += weights[k - 1] * weights[k - 1] * std::pow(two_pi * to_double(k), order);
    return sum;
}

double snr_at(const Amplitudes& amplitudes, std::span<const double> weights, double phase) {
    const std::complex<double> step = std::polar(1.0, two_pi * phase);
    std::complex<double> turn = 1;
    double sum = 0;
    double squares = 1e-30;
    for (std::size_t k = 0; k < std::min(weights.size(), amplitudes.size()); ++k) {
        sum += weights[k] * (amplitudes[k] * (turn *= step)).real();
        squares += weights[k] * weights[k];
    }
    return sum * std::sqrt(2 / squares);
}

// Tries phases an eighth of the highest harmonic's turn apart, and then ever closer ones around the best.
double best_phase(const Amplitudes& amplitudes, std::span<const double> weights) {
    const std::size_t phases = 8 * weights.size();
    std::pair best{-1e30, 0.0};
    const auto try_at = [&](double phase) { best = std::max(best, {snr_at(amplitudes, weights, phase), phase}); };
    for (std::size_t i = 0; i < phases; ++i)
        try_at(to_double(i) / to_double(phases));
    for (int halving = 1; halving <= 8 && phases > 0; ++halving)
        for (const double middle = best.second; const double side : {-1.0, 1.0})
            try_at(middle + std::ldexp(side / to_double(phases), -halving));
    return best.second;
}

// A template's sums with the harmonics, at a spin near theirs.
struct TemplateMatch {
    TemplateMatch(const Harmonics& harmonics, std::span<const double> weights, const Spin& spin, double phase)
        : amplitudes(weights.size()) {
        const Spin change{spin.r - harmonics.spin().r, spin.z - harmonics.spin().z, spin.w - harmonics.spin().w};
        for (std::size_t part = 0; part < Harmonics::parts; ++part) {
            const std::complex<double> step =
                std::polar(1.0, two_pi * (phase - change.turns_at(Harmonics::u_of(part))));
            std::complex<double> turn = 1;
            for (std::size_t k = 1; k <= weights.size(); ++k) {
                const std::complex<double> value = harmonics.all()[k - 1].at(part) * (turn *= step);
                const double angular = two_pi * to_double(k);
                amplitudes[k - 1] += value;
                height += weights[k - 1] * value.real();
                slopes.at(part) += weights[k - 1] * angular * value.imag();
                bend += weights[k - 1] * angular * angular * value.real();
            }
        }
    }

    Amplitudes amplitudes; // with the pulse at phase 0
    double height = 0;
    std::array<double, Harmonics::parts> slopes{}; // the height's derivative by the turns that a part is ahead
    double bend = 0;                               // less its second derivative
};

// Weighs an estimate against a Gaussian around 0 that is as wide as the searched range.
void hold_back(double& value, double& error, double range) {
    const double share = range * range / (range * range + error * error);
    value *= share;
    error *= std::sqrt(share);
}

// One step of Newton's method, which also sets the errors.
void improve(const Harmonics& harmonics, std::span<const double> weights, const FourierPlan& plan, SpinFit& fit) {
    const TemplateMatch match(harmonics, weights, fit.spin, fit.phase);
    if (!(match.height > 0))
        return;
    const double matched = moment_of(weights, 2) / moment_of(weights, 0); // the curvature of a pulse like the template
    fit.curvature = std::clamp(match.bend / match.height, std::max(0.3 * matched, two_pi * two_pi), 1.5 * matched + 1);
    const double stiffness = fit.curvature * match.height;

    // What a model leaves out, such as an orbit's curve, counts where the parts clearly scatter more than noise does.
    const double noise = moment_of(weights, 2) / 2;
    const double measured = std::inner_product(match.slopes.begin(), match.slopes.end(), match.slopes.begin(), 0.0);
    fit.phase_error =
        std::sqrt(measured > noise * (1 + 3 * std::sqrt(2.0 / Harmonics::parts)) ? measured : noise) / stiffness;

    const auto step_along = [&](const Spin& unit, double& error) {
        double slope = 0;
        double variance = 0;
        for (std::size_t part = 0; part < Harmonics::parts; ++part) {
            const double turns = unit.turns_at(Harmonics::u_of(part));
            slope += turns * match.slopes.at(part);
            variance += turns * turns / Harmonics::parts;
        }
        error = fit.phase_error / std::sqrt(variance);
        const double most = fit.deviation / std::sqrt(variance);
        return std::clamp(slope / stiffness / variance, -most, most);
    };
    fit.spin.r += step_along({.r = 1}, fit.error.r);
    fit.spin.z += step_along({.z = 1}, fit.error.z);
    fit.spin.w += step_along({.w = 1}, fit.error.w);
    hold_back(fit.spin.z, fit.error.z, plan.max_drift * fit.spin.r);
    hold_back(fit.spin.w, fit.error.w, plan.max_bend * fit.spin.r);
    fit.phase -=
        std::clamp(std::reduce(match.slopes.begin(), match.slopes.end()) / stiffness, -fit.deviation, fit.deviation);
}

SpinFit fit_with(const Harmonics& harmonics, const Spin& start, double deviation, const FourierPlan& plan) {
    constexpr int steps = 5;
    const std::vector<double> weights = gaussian_for(harmonics.powers(), deviation);
    SpinFit fit{.spin = start,
                .error = {1, 1, 1},
                .phase_error = deviation,
                .deviation = deviation,
                .curvature = 0.5 / (deviation * deviation)};
    fit.phase = best_phase(TemplateMatch(harmonics, weights, start, 0).amplitudes, weights);
    for (int step = 0; step < steps; ++step)
        improve(harmonics, weights, plan, fit);
    fit.snr = snr_at(TemplateMatch(harmonics, weights, fit.spin, fit.phase).amplitudes, weights, 0);
    return fit;
}

// From the widest template down, each starts both from the harmonics' spin and from the best so far. A template that
// noise has made too narrow gives errors that are too small, so a narrower one must be clearly better.
SpinFit best_fit(const Harmonics& harmonics, const FourierPlan& plan) {
    constexpr double widest = 0.2;
    constexpr double least_gain = 0.2;
    const double narrowest = std::min(0.5 * template_reach / to_double(harmonics.powers().size() + 1), widest);
    SpinFit best = fit_with(harmonics, harmonics.spin(), widest, plan);
    for (int rung = 1; std::ldexp(widest * widest, -rung) >= narrowest * narrowest; ++rung) {
        const double deviation = std::sqrt(std::ldexp(widest * widest, -rung));
        const SpinFit fit = std::ranges::max(fit_with(harmonics, harmonics.spin(), deviation, plan),
                                             fit_with(harmonics, best.spin, deviation, plan), {}, &SpinFit::snr);
        if (fit.snr > best.snr + least_gain)
            best = fit;
    }
    return best;
}

Amplitudes amplitudes_of(const Harmonics& harmonics) {
    Amplitudes amplitudes;
    for (const Harmonics::Parts& parts : harmonics.all())
        amplitudes.push_back(std::reduce(parts.begin(), parts.end()));
    return amplitudes;
}

void fit_boxcar(const Harmonics& harmonics, SpinFit& fit) {
    const Amplitudes amplitudes = amplitudes_of(harmonics);
    std::vector<double> weights(amplitudes.size());
    for (const double deviations : {1.4, 2.0, 2.4, 2.8, 3.4, 4.0, 5.6}) {
        const double width = std::min(deviations * fit.deviation, 0.5);
        for (std::size_t k = 1; k <= weights.size(); ++k)
            weights[k - 1] =
                fit.powers[k - 1] > 0 ? std::sin(std::numbers::pi * to_double(k) * width) / to_double(k) : 0;
        for (const double shift : {-0.2, -0.1, 0.0, 0.1, 0.2})
            if (const double snr = snr_at(amplitudes, weights, fit.phase + shift * width); snr > fit.boxcar_snr)
                std::tie(fit.boxcar_snr, fit.boxcar_width) = std::pair(snr, width);
    }
}

} // namespace

// A part's sum fades at harmonics that drift by a turn within it. So the harmonics are taken again at the fitted spin.
SpinFit fit_spin(const SeriesSpectrum& spectrum, const Spin& near, const FourierPlan& plan,
                 const Harmonics::IsTaken& is_taken) {
    const SpinFit rough = best_fit({spectrum, near, most_fitted / 4, is_taken}, plan);
    SpinFit fit = best_fit({spectrum, rough.spin, most_fitted, is_taken}, plan);
    const Harmonics harmonics(spectrum, fit.spin, most_fitted, is_taken);
    fit.powers = harmonics.powers();
    fit.boxcar_width = fit.deviation;
    fit_boxcar(harmonics, fit);
    return fit;
}

double template_snr(const SeriesSpectrum& spectrum, const SpinFit& fit) {
    const std::vector<double> weights = gaussian_for(fit.powers, fit.deviation);
    Amplitudes amplitudes =
        amplitudes_of({spectrum, fit.spin, weights.size(), [](const Spin&, double) { return false; }});
    amplitudes.resize(weights.size());
    return snr_at(amplitudes, weights, best_phase(amplitudes, weights));
}

} // namespace ozma::dispersed
