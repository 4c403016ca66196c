#include "pipeline/stages/condition/periodogram.hpp"

#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <bit>
#include <numbers>
#include <numeric>

namespace ozma::dispersed {
namespace {

constexpr double fewest_cycles = 4;
constexpr double least_ratio = 20; // of a line to the floor: noise reaches it in one of 50000 series of 20000 samples

} // namespace

TaperedPeriodogram::TaperedPeriodogram(std::span<const float> series, double variance) : variance_(variance) {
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

double TaperedPeriodogram::floor_beside(double low, double high) const {
    constexpr double lobe = 1.5; // the taper spreads a line this far
    const double median = std::max(median_in(0.4 * low, low - lobe), median_in(high + lobe, 1.5 * high + 8));
    return std::max(median / std::numbers::ln2, variance_);
}

bool TaperedPeriodogram::is_white() const {
    return *std::max_element(&powers_[bin_of(fewest_cycles)], powers_.data() + powers_.size()) <
           least_ratio * variance_;
}

bool TaperedPeriodogram::has_excess_from(double cycles) const {
    constexpr double cycles_per_value = 1.9; // the taper makes neighbouring powers alike
    const std::span<const float> above = std::span(powers_).subspan(bin_of(cycles));
    const double count = to_double(above.size());
    return std::reduce(above.begin(), above.end()) >
           variance_ * (count + 5 * std::sqrt(count * cycles_per_value * bins_per_cycle_));
}

std::optional<double> TaperedPeriodogram::strongest_line() const {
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

std::optional<Comb> TaperedPeriodogram::comb_near(double cycles, double error) const {
    constexpr double most_harmonics = 256;
    constexpr double least_score = 3;
    const double highest = to_double(powers_.size() - 1) / bins_per_cycle_;
    const double harmonics = std::min(std::floor(highest / (cycles + error) - 0.5), most_harmonics);
    if (cycles < fewest_cycles || harmonics < 2)
        return {};
    Comb best;
    const double step = 0.5 / harmonics;
    for (std::size_t trial = 0; to_double(trial) * step <= 2 * error; ++trial)
        if (const Comb comb = comb_at(cycles - error + to_double(trial) * step, static_cast<std::size_t>(harmonics));
            comb.score > best.score)
            best = comb;
    return best.score > least_score ? std::optional(best) : std::nullopt;
}

// Each harmonic is compared with the power midway to its neighbours. The logarithms of those ratios are summed without
// the highest, so that many faint harmonics count for more than a bright line.
Comb TaperedPeriodogram::comb_at(double cycles, std::size_t most_harmonics) const {
    Comb best{cycles};
    double sum = 0;
    double highest = 0;
    for (std::size_t harmonic = 1; harmonic <= most_harmonics; ++harmonic) {
        const auto power = [&](double offset) { return powers_[bin_of((to_double(harmonic) + offset) * cycles)]; };
        const double between = std::max<double>((power(-0.5) + power(0.5)) / 2, variance_);
        const double term = std::log((power(0) / between + 1) / 2);
        sum += term;
        highest = std::max(highest, term);
        if (const double score = (sum - highest) / std::sqrt(to_double(harmonic)); score > best.score)
            best = {cycles, harmonic, score};
    }
    return best;
}

std::size_t TaperedPeriodogram::bin_of(double cycles) const {
    return std::min(static_cast<std::size_t>(std::lround(std::max(cycles, 0.0) * bins_per_cycle_)), powers_.size());
}

float TaperedPeriodogram::median_in(double low, double high) const {
    constexpr std::size_t enough = 64;
    const std::size_t first = bin_of(low);
    const std::size_t end = std::min(bin_of(high) + 1, powers_.size());
    std::vector<float> some;
    for (std::size_t bin = first; bin < end; bin += 1 + (end - first) / enough)
        some.push_back(powers_[bin]);
    return some.empty() ? 0 : median(some);
}

} // namespace ozma::dispersed
