#include "pipeline/stages/fold/timing.hpp"

#include "pipeline/core/number.hpp"

#include <algorithm>
#include <array>
#include <numbers>

namespace ozma::dispersed {
namespace {

constexpr double least_deviation = 0.5; // a narrower Gaussian's sum depends on where it falls between two bins
constexpr double root_pi = 1 / std::numbers::inv_sqrtpi;

// Element i of an array weights each pulse by the i-th power of its number, which is 0 at Timing::centre.
struct TemplateSums {
    std::array<double, 3> turns{};
    std::array<double, 3> heights{}; // the template's sum
    std::array<double, 2> slopes{};  // its derivative by the pulse's time
    double squared_slopes = 0;
    double bend = 0; // less its second derivative
};

TemplateSums sums_at(std::span<const float> series, const Timing& timing) {
    const double deviation = timing.deviation;
    const double reach = 4 * deviation;
    const double end = to_double(series.size());
    const double ratio_step = std::exp(-1 / (deviation * deviation));
    TemplateSums sums;
    for (double turn = timing.first_turn; turn <= timing.last_turn; ++turn) {
        const double centre = timing.centre + turn * timing.period - 0.5;
        const std::size_t first = whole_up(std::max(centre - reach, 0.0));
        double offset = (to_double(first) - centre) / deviation;
        double weight = std::exp(-offset * offset / 2);
        double ratio = std::exp(-(offset + 0.5 / deviation) / deviation); // of the next weight to this one
        std::array<double, 3> moments{};
        for (std::size_t bin = first, last = whole_up(std::clamp(centre + reach, 0.0, end)); bin < last; ++bin) {
            const double value = weight * series[bin];
            moments[0] += value;
            moments[1] += value * offset;
            moments[2] += value * offset * offset;
            offset += 1 / deviation;
            weight *= ratio;
            ratio *= ratio_step;
        }
        const double slope = moments[1] / deviation;
        const std::array<double, 3> powers{1, turn, turn * turn};
        for (std::size_t i = 0; i < powers.size(); ++i) {
            sums.turns[i] += powers[i];
            sums.heights[i] += powers[i] * moments[0];
        }
        sums.slopes[0] += slope;
        sums.slopes[1] += turn * slope;
        sums.squared_slopes += slope * slope;
        sums.bend += (moments[0] - moments[2]) / (deviation * deviation);
    }
    return sums;
}

// A Gaussian pulse as wide as the template has 1/2 over the deviation squared.
double curvature_of(const TemplateSums& sums, double deviation) {
    return std::clamp(sums.bend / sums.heights[0] * deviation * deviation, 0.1, 1.0) / (deviation * deviation);
}

// Against a template with no mean.
double snr_of(std::span<const float> series, const Timing& timing) {
    const TemplateSums sums = sums_at(series, timing);
    return sums.heights[0] / std::sqrt(std::max(sums.turns[0], 1.0) * root_pi * timing.deviation *
                                       std::max(1 - 2 * root_pi * timing.deviation / timing.period, 0.1));
}

// A template that noise has made too narrow gives errors that are too small, while a wide one only costs a little
// precision. So a narrower one must be clearly better.
void choose_deviation(std::span<const float> series, Timing& timing) {
    constexpr double least_gain = 0.4;
    const double widest = std::max(timing.period / 6, least_deviation);
    const Timing start = timing;
    double best = 0;
    for (const double factor : {2.0, 1.4, 1.0, 0.7}) {
        Timing other = start;
        other.deviation = std::clamp(start.deviation * factor, least_deviation, widest);
        if (const double snr = snr_of(series, other); snr > best + least_gain)
            std::tie(best, timing) = std::pair(snr, other);
    }
}

// One step of Newton's method, which also sets the errors. Returns how far it moved the pulses, in deviations.
double improve(std::span<const float> series, Timing& timing) {
    const TemplateSums sums = sums_at(series, timing);
    if (!(sums.heights[0] > 0) || sums.turns[0] < 2)
        return 0;
    // Arrival times are fitted with a line, in which bright pulses weigh most. Noise alone can make those weights
    // absurd.
    const auto spread_of = [](const std::array<double, 3>& weights) {
        return weights[2] / weights[0] - std::pow(weights[1] / weights[0], 2);
    };
    const bool is_weighted = spread_of(sums.heights) > 0.05 * spread_of(sums.turns);
    const std::array<double, 3>& weights = is_weighted ? sums.heights : sums.turns;
    const double middle = weights[1] / weights[0];
    timing.curvature = curvature_of(sums, timing.deviation);
    const double stiffness = timing.curvature * sums.heights[0];
    const double period_stiffness = stiffness * spread_of(weights);

    const double most = timing.deviation;
    const double drift = std::clamp((sums.slopes[1] - middle * sums.slopes[0]) / period_stiffness,
                                    -2 * most / sums.turns[0], 2 * most / sums.turns[0]);
    const double shift = std::clamp(sums.slopes[0] / stiffness, -most, most);
    timing.centre += shift - middle * drift;
    timing.period += drift;

    // The pulses' own jitter counts where their slopes clearly scatter more than noise makes them.
    const double noise = root_pi / (2 * timing.deviation);
    const double measured = sums.squared_slopes / std::max(sums.turns[0] - 2, 1.0);
    const double variance = measured > noise * (1 + 3 * std::sqrt(2 / sums.turns[0])) ? measured : noise;
    timing.centre_error = std::sqrt(noise * sums.turns[0]) / stiffness;
    timing.period_error =
        std::sqrt(variance * (sums.turns[2] - 2 * middle * sums.turns[1] + middle * middle * sums.turns[0])) /
        period_stiffness;
    return (std::abs(shift) + std::abs(drift) * sums.turns[0] / 2) / timing.deviation;
}

} // namespace

Timing time_pulses(std::span<const float> series, const PulseTrain& train) {
    constexpr double boxcar_deviations = 2.8; // the width of the best boxcar for a Gaussian
    constexpr int max_steps = 8;
    const double turns = to_double(series.size()) / train.period;
    const double deviation = std::max(train.width / boxcar_deviations, least_deviation);
    Timing timing{.period = train.period,
                  .centre = train.start + train.width / 2 + std::floor(turns / 2) * train.period,
                  .deviation = deviation,
                  .period_error = train.width / turns,
                  .centre_error = train.width,
                  .curvature = 0.5 / (deviation * deviation)};
    // A pulse that an end of the series cuts would pull the fit.
    timing.first_turn = std::ceil((train.width - timing.centre) / train.period);
    timing.last_turn = std::floor((to_double(series.size()) - train.width - timing.centre) / train.period);
    improve(series, timing);
    choose_deviation(series, timing);
    for (int step = 0; step < max_steps; ++step)
        if (improve(series, timing) < 0.1 * timing.centre_error / timing.deviation)
            break;
    return timing;
}

double template_sum(std::span<const float> series, Timing timing) {
    constexpr int steps = 3;
    double best = 0;
    for (int step = 0; step < steps; ++step) {
        const TemplateSums sums = sums_at(series, timing);
        if (!(sums.heights[0] > 0))
            break;
        best = std::max(best, sums.heights[0]);
        timing.centre += std::clamp(sums.slopes[0] / (sums.heights[0] * curvature_of(sums, timing.deviation)),
                                    -timing.deviation, timing.deviation);
    }
    return best;
}

} // namespace ozma::dispersed
