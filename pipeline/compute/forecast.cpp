#include "pipeline/compute/forecast.hpp"

#include "pipeline/compute/fftw.hpp"
#include "pipeline/core/names.hpp"
#include "pipeline/core/number.hpp"

#include <fmt/core.h>

#include <utility>

namespace ozma {
namespace {

constexpr double least_long_s = 45; // a forecast may be out by a factor of two

double fft_steps(double points) {
    return points * std::log2(points);
}

double fft_step_seconds() {
    constexpr std::size_t points = 4096;
    constexpr int rounds = 20;
    Fftw<float> fft(points, true);
    std::ranges::fill(fft.input(), 0.0F);
    auto quickest = std::chrono::steady_clock::duration::max();
    for (int round = 0; round < rounds; ++round) {
        const auto start = std::chrono::steady_clock::now();
        fft.run();
        quickest = std::min(quickest, std::chrono::steady_clock::now() - start);
    }
    return std::chrono::duration<double>(quickest).count() / fft_steps(points);
}

std::string rough_duration(double seconds) {
    constexpr std::array<Named<double>, 3> units{{{"day", 86400}, {"hour", 3600}, {"minute", 60}}};
    const auto* const unit =
        std::find_if(units.begin(), units.end() - 1, [&](auto one) { return seconds >= 2 * one.value; });
    return counted(static_cast<std::uint64_t>(std::clamp(std::round(seconds / unit->value), 1.0, 1e15)), unit->name);
}

} // namespace

// Fitted to the searches' times: the work around an FFT doubles it, and 2^22 points are seven times slower a step.
double spectrum_steps(std::size_t points) {
    constexpr double cached_points = 32768;
    return 2 * fft_steps(to_double(points)) * std::max(1.0, std::pow(to_double(points) / cached_points, 0.4));
}

double Forecast::core_seconds(double steps) {
    constexpr double fewest_steps = 1e10; // that could take long on any machine
    return steps < fewest_steps ? 0 : steps * fft_step_seconds();
}

void Forecast::expect(double seconds, std::string_view way_to_less) {
    if (seconds < least_long_s || std::exchange(has_spoken_, true))
        return;
    observer_.notice(fmt::format("this will take about {}; to shorten it, {}", rough_duration(seconds), way_to_less));
}

void Forecast::follow(double fraction, std::string_view way_to_less) {
    constexpr double telling_s = 3;
    const Clock::time_point now = Clock::now();
    if (fraction == 0 || !first_fraction_) { // which is far from 0 after a checkpoint
        first_fraction_ = fraction == 0 ? std::nullopt : std::optional(fraction);
        first_time_ = now;
    } else if (const double elapsed_s = std::chrono::duration<double>(now - first_time_).count();
               elapsed_s > telling_s && fraction > *first_fraction_) {
        expect(elapsed_s * (1 - fraction) / (fraction - *first_fraction_), way_to_less);
    }
}

} // namespace ozma
