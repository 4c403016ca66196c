#include "pipeline/stages/condition/periodic_lines.hpp"

#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <array>
#include <bit>
#include <numbers>
#include <numeric>
#include <optional>

namespace ozma::dispersed {
namespace {

constexpr double fewest_cycles = 4;
constexpr double least_ratio = 20; // of a line to the floor: noise reaches it in one of 50000 series of 20000 samples

// Frequencies are in cycles over the whole series. White noise has its variance as its mean power.
class TaperedPeriodogram {
public:
    TaperedPeriodogram(std::span<const float> series, double variance) : variance_(variance) {
        constexpr float taper_power = 128.0F / 315; // the mean of its square
        const std::size_t size = std::bit_ceil(series.size());
        thread_local std::optional<Fftw<float>> fft; // planning takes longer than all the rest
        if (!fft || fft->input().size() != size)
            fft.emplace(size, false);
        const std::span<float> input = fft->input();
        for (std::size_t i = 0; i < series.size(); ++i)
            input[i] = series[i] * taper_at(i, series.size());
        std::ranges::fill(input.subspan(series.size()), 0.0F);
        const float scale = 1 / (taper_power * static_cast<float>(series.size()));
        powers_.resize(size / 2 + 1);
        std::ranges::transform(fft->run(), powers_.begin(),
                               [scale](std::complex<float> value) { return scale * power_of(value); });
        bins_per_cycle_ = to_double(size) / to_double(series.size());
    }

    // The mean power of the noise beside a range, on the side that has more. So a slope of red noise is no line.
    [[nodiscard]] double floor_beside(double low, double high) const {
        constexpr double lobe = 1.5; // the taper spreads a line this far
        const double median = std::max(median_in(0.4 * low, low - lobe), median_in(high + lobe, 1.5 * high + 8));
        return std::max(median / std::numbers::ln2, variance_);
    }

    [[nodiscard]] bool is_white() const {
        return *std::max_element(&powers_[bin_of(fewest_cycles)], powers_.data() + powers_.size()) <
               least_ratio * variance_;
    }

    // The cycles of the strongest peak that is clear of the floor.
    [[nodiscard]] std::optional<double> strongest_line() const {
        constexpr double band_ratio = 1.25;
        // A line adds about this ratio, over its cycles, to the variance of the boxcars that it sways most.
        constexpr double least_harm = 0.02;
        std::optional<double> cycles;
        float strongest = 0;
        for (std::size_t first = bin_of(fewest_cycles), end = 0; first < powers_.size(); first = end) {
            const double low = to_double(first) / bins_per_cycle_;
            end = std::max(bin_of(band_ratio * low), first + 1);
            const float* const peak = std::max_element(&powers_[first], powers_.data() + end);
            const double ratio = std::max(least_ratio, least_harm * low);
            if (*peak > strongest && *peak > ratio * variance_ && *peak > ratio * floor_beside(low, band_ratio * low)) {
                strongest = *peak;
                cycles = to_double(peak - powers_.data()) / bins_per_cycle_;
            }
        }
        return cycles;
    }

private:
    [[nodiscard]] std::size_t bin_of(double cycles) const {
        return std::min(static_cast<std::size_t>(std::lround(std::max(cycles, 0.0) * bins_per_cycle_)), powers_.size());
    }

    [[nodiscard]] float median_in(double low, double high) const {
        constexpr std::size_t enough = 64;
        const std::size_t first = bin_of(low);
        const std::size_t end = std::min(bin_of(high) + 1, powers_.size());
        std::vector<float> some;
        for (std::size_t bin = first; bin < end; bin += 1 + (end - first) / enough)
            some.push_back(powers_[bin]);
        return some.empty() ? 0 : median(some);
    }

    double variance_;
    double bins_per_cycle_ = 1;
    std::vector<float> powers_;
};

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

// Levels the boxes of 1, 2, 4, ... values that stand out from their neighbours, and takes the weight from those and
// from half a box on each side.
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

enum class Outliers : std::uint8_t { levelled, kept };

// A series less its lines.
class LineFitter {
public:
    // Keeps a reference to the lines.
    LineFitter(PeriodicLines& lines, std::span<const float> series, double variance)
        : lines_(lines), variance_(variance), live_(weights_without_blanks(series)),
          residual_(series.begin(), series.end()) {}

    // Gives the lines new weights, and returns the periodogram of what counts.
    TaperedPeriodogram reweight(Outliers outliers = Outliers::levelled) {
        std::vector<float> quiet(residual_.size());
        std::ranges::transform(residual_, live_, quiet.begin(), std::multiplies{});
        lines_.weights = live_;
        if (outliers == Outliers::levelled)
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

    // How many values are not blank.
    [[nodiscard]] double live_count() const { return std::reduce(live_.begin(), live_.end(), 0.0); }
    // How many of those have no weight.
    [[nodiscard]] double outlier_count() const {
        return live_count() - std::reduce(lines_.weights.begin(), lines_.weights.end(), 0.0);
    }

    // Fits the strongest line that is left, again and again. Returns whether none is left in the end.
    bool add_lines(std::size_t most_fits, Outliers outliers) {
        const double count = to_double(residual_.size());
        std::vector<Sinusoid>& sinusoids = lines_.sinusoids;
        for (std::size_t fits = 0;; ++fits) {
            const TaperedPeriodogram periodogram = reweight(outliers);
            const std::optional<double> cycles = periodogram.strongest_line();
            if (!cycles || fits == most_fits) {
                fit_all(periodogram);
                return !cycles;
            }
            const auto known = std::ranges::find_if(sinusoids, [&](const Sinusoid& sinusoid) {
                return std::abs(sinusoid.frequency * count - *cycles) < 2;
            });
            fit(known != sinusoids.end() ? *known : sinusoids.emplace_back(Sinusoid{*cycles / count}), periodogram);
        }
    }

private:
    PeriodicLines& lines_;
    double variance_;
    std::vector<float> live_;
    std::vector<float> residual_;
};

} // namespace

PeriodicLines find_periodic_lines(std::span<const float> series, double variance) {
    constexpr std::size_t fewest_samples = 64;
    constexpr std::size_t most_fits = 24;
    constexpr std::size_t most_harmonics = 30; // narrower spikes are better masked
    constexpr double many_outliers = 0.01;
    PeriodicLines lines;
    if (series.size() < fewest_samples || TaperedPeriodogram(series, variance).is_white())
        return lines;
    LineFitter fitter(lines, series, variance);
    fitter.add_lines(most_fits, Outliers::levelled);
    const double outliers = fitter.outlier_count();
    if (outliers <= many_outliers * fitter.live_count())
        return lines;

    // High crests pass for outliers, and having no weight, they are never fitted. So every value is given weight, and
    // that fit is better if it explains most of them.
    PeriodicLines whole;
    LineFitter second(whole, series, variance);
    if (!second.add_lines(most_harmonics, Outliers::kept))
        return lines;
    second.fit_all(second.reweight());
    return second.outlier_count() < outliers / 4 ? whole : lines;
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
