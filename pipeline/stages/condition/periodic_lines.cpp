#include "pipeline/stages/condition/periodic_lines.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/condition/periodogram.hpp"

#include <array>
#include <numbers>

namespace ozma::dispersed {
namespace {

// How far each value is from the median of the five around it.
std::vector<float> departures_of(std::span<const float> values) {
    const auto middle = [](float a, float b, float c) { return std::max(std::min(a, b), std::min(std::max(a, b), c)); };
    const auto median_at = [&](std::size_t i) {
        const float* const v = &values[i - 2];
        return middle(v[2], std::max(std::min(v[0], v[1]), std::min(v[3], v[4])),
                      std::min(std::max(v[0], v[1]), std::max(v[3], v[4])));
    };
    std::vector<float> departures(values.size());
    for (std::size_t i = 0; i < values.size(); ++i)
        departures[i] = values[i] - median_at(std::clamp<std::size_t>(i, 2, values.size() - 3));
    return departures;
}

// The size that a departure must exceed. The crests of a waveform that is high for a sixth of the time stay under it.
float outlier_limit(std::span<const float> departures, double variance) {
    constexpr std::size_t enough = 256;
    constexpr double least_sigma = 4.5;
    std::vector<float> sizes;
    for (std::size_t i = 0; i < enough; ++i) // the golden ratio keeps the sample out of step with any period
        sizes.push_back(std::abs(departures[static_cast<std::size_t>(to_double(departures.size()) *
                                                                     std::fmod(to_double(i) * std::numbers::phi, 1))]));
    const float usual = value_at_rank(sizes, enough * 5 / 6); // 1.3 sigma in white noise
    return std::max(3.5F * usual, static_cast<float>(least_sigma * std::sqrt(variance)));
}

// A series less its lines.
class LineFitter {
public:
    // Keeps a reference to the lines.
    LineFitter(PeriodicLines& lines, std::span<const float> series, double variance)
        : lines_(lines), variance_(variance), live_(weights_without_blanks(series)),
          residual_(series.begin(), series.end()) {}

    // Gives the lines new weights, and returns the periodogram of what counts.
    TaperedPeriodogram reweight() {
        std::vector<float> quiet(residual_.size());
        std::ranges::transform(residual_, live_, quiet.begin(), std::multiplies{});
        lines_.weights = live_;
        level_outliers(quiet, lines_.weights, variance_);
        return {quiet, variance_};
    }

    void fit(Sinusoid& sinusoid, const TaperedPeriodogram& periodogram) {
        const double cycles = sinusoid.frequency * to_double(residual_.size());
        refit(sinusoid, residual_, lines_.weights, periodogram.floor_beside(cycles, cycles));
    }

    void fit_all(const TaperedPeriodogram& periodogram) {
        for (Sinusoid& sinusoid : lines_.sinusoids)
            fit(sinusoid, periodogram);
    }

private:
    PeriodicLines& lines_;
    double variance_;
    std::vector<float> live_;
    std::vector<float> residual_;
};

} // namespace

// Blank spectra all have one value.
std::vector<float> weights_without_blanks(std::span<const float> series) {
    constexpr std::size_t shortest_run = 4;
    std::vector<float> weights(series.size(), 1);
    for (std::size_t first = 0, end = 0; first < series.size(); first = end) {
        for (end = first + 1; end < series.size() && series[end] == series[first];)
            ++end;
        if (end - first >= shortest_run)
            std::fill_n(&weights[first], end - first, 0.0F);
    }
    return weights;
}

void level_outliers(std::span<float> values, std::span<float> weights, double variance) {
    constexpr std::size_t fewest_boxes = 24;
    std::vector<float> sums(values.begin(), values.end());
    for (std::size_t width = 1; sums.size() >= fewest_boxes; width *= 2) {
        const std::vector<float> departures = departures_of(sums);
        const float limit = outlier_limit(departures, variance * to_double(width));
        for (std::size_t box = 0; box < sums.size(); ++box)
            if (std::abs(departures[box]) > limit) {
                const std::size_t first = box * width;
                sums[box] -= departures[box];
                std::fill_n(&values[first], width, sums[box] / static_cast<float>(width));
                std::fill(&weights[first - std::min(first, width / 2)],
                          weights.data() + std::min(first + width + width / 2, weights.size()), 0.0F);
            }
        for (std::size_t box = 0; box < sums.size() / 2; ++box)
            sums[box] = sums[2 * box] + sums[2 * box + 1];
        sums.resize(sums.size() / 2);
    }
}

PeriodicLines find_periodic_lines(std::span<const float> series, double variance) {
    constexpr std::size_t most_fits = 24;
    PeriodicLines lines;
    LineFitter fitter(lines, series, variance);
    const double count = to_double(series.size());
    for (std::size_t fits = 0;; ++fits) {
        const TaperedPeriodogram periodogram = fitter.reweight();
        const std::optional<double> cycles = periodogram.strongest_line();
        if (!cycles || fits == most_fits) {
            fitter.fit_all(periodogram);
            return lines;
        }
        const auto known = std::ranges::find_if(lines.sinusoids, [&](const Sinusoid& sinusoid) {
            return std::abs(sinusoid.frequency * count - *cycles) < 2;
        });
        fitter.fit(known != lines.sinusoids.end() ? *known : lines.sinusoids.emplace_back(Sinusoid{*cycles / count}),
                   periodogram);
    }
}

bool outliers_recur(std::span<const float> weights, double frequency) {
    constexpr double least_excess = 0.25; // over the fraction that would recur by chance
    // The lags outlast a single outlier, and two pulses cannot match both.
    return std::ranges::all_of(std::array{1.0 / 8, 1.0 / 3}, [&](double part) {
        const double periods = std::ceil(part * frequency * to_double(weights.size()));
        const std::size_t lag = std::min(static_cast<std::size_t>(std::lround(periods / frequency)), weights.size());
        double outliers = 0;
        double again = 0;
        for (std::size_t i = lag; i < weights.size(); ++i) {
            outliers += 1 - weights[i];
            again += (1 - weights[i]) * (1 - weights[i - lag]);
        }
        return again > outliers * (least_excess + outliers / to_double(weights.size()));
    });
}

void refit_lines(PeriodicLines& lines, std::span<const float> series, double variance) {
    LineFitter fitter(lines, series, variance);
    for (Sinusoid& sinusoid : lines.sinusoids)
        sinusoid.wave.clear();
    fitter.fit_all(TaperedPeriodogram(series, variance));
    fitter.fit_all(fitter.reweight());
    fitter.fit_all(fitter.reweight());
}

} // namespace ozma::dispersed
