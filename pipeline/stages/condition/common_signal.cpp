#include "pipeline/stages/condition/common_signal.hpp"

#include "pipeline/core/number.hpp"

#include <numeric>

namespace ozma::dispersed {
namespace {

constexpr std::size_t fewest_differences = 16;

// Whether the halves are correlated, by 5 sigma, at each scale: their differences over 1, 2, 4, ... columns are tested.
std::vector<bool> correlated_scales(const Strip& upper, const Strip& lower) {
    std::vector<bool> correlated;
    std::vector<float> a = upper.cells;
    std::vector<float> b = lower.cells;
    for (double columns = 2; a.size() >= 2 * fewest_differences; columns *= 2) {
        const std::size_t pairs = a.size() / 2;
        double product = 0;
        for (std::size_t i = 0; i < pairs; ++i) {
            product += (a[2 * i] - a[2 * i + 1]) * (b[2 * i] - b[2 * i + 1]);
            a[i] = a[2 * i] + a[2 * i + 1];
            b[i] = b[2 * i] + b[2 * i + 1];
        }
        a.resize(pairs);
        b.resize(pairs);
        correlated.push_back(product >
                             5 * columns * std::sqrt(upper.gamma_shape * lower.gamma_shape * to_double(pairs)));
    }
    return correlated;
}

// Smooths the values by the weights 1/4, 1/2, 1/4 at this spacing, and returns the detail that they lose.
std::vector<float> take_detail(std::vector<float>& values, std::size_t spacing) {
    const std::size_t last = values.size() - 1;
    std::vector<float> detail(values.size());
    for (std::size_t i = 0; i <= last; ++i) { // mirrored at the ends
        const float before = values[i >= spacing ? i - spacing : spacing - i];
        const float after = values[i + spacing <= last ? i + spacing : 2 * last - i - spacing];
        detail[i] = values[i] / 2 - (before + after) / 4;
    }
    std::ranges::transform(values, detail, values.begin(), std::minus{});
    return detail;
}

struct Lag {
    double columns = 0;
    double error = std::numeric_limits<double>::infinity();
};

// How much later `lower` varies than `upper`, from how lopsided their cross-correlation is.
Lag lag_between(std::span<const float> upper, std::span<const float> lower, std::size_t spacing) {
    const auto covariance = [](std::span<const float> a, std::span<const float> b, std::size_t later) {
        return std::transform_reduce(a.begin(), a.end() - static_cast<std::ptrdiff_t>(later),
                                     b.begin() + static_cast<std::ptrdiff_t>(later), 0.0) /
               to_double(a.size() - later);
    };
    const double common = covariance(upper, lower, 0);
    const double forward = covariance(upper, lower, spacing);
    const double backward = covariance(lower, upper, spacing);
    const double slope = (common - std::min(forward, backward)) / to_double(spacing); // of the correlation's flanks
    if (!(common > 0 && slope > 0))
        return {};
    const double unshared = covariance(upper, upper, 0) * covariance(lower, lower, 0) - common * common;
    // Near its peak a smooth correlation is flatter than the flanks, by about this much.
    constexpr double flatness = 2;
    return {flatness * (forward - backward) / 2 / slope,
            flatness * std::sqrt(std::max(unshared, 0.0) * to_double(spacing) / to_double(upper.size())) / slope};
}

std::vector<float> undispersed_in(Strip upper, Strip lower, double least_dm) {
    const std::vector<bool> correlated = correlated_scales(upper, lower);
    const auto scales =
        static_cast<std::size_t>(correlated.rend() - std::find(correlated.rbegin(), correlated.rend(), true));
    const double least_lag = least_dm * (lower.delay - upper.delay);
    std::vector<float> signal;
    bool is_taken = false;
    for (std::size_t scale = 0; scale < scales; ++scale) {
        const std::size_t spacing = std::size_t{1} << scale;
        const std::vector<float> upper_detail = take_detail(upper.cells, spacing);
        const std::vector<float> lower_detail = take_detail(lower.cells, spacing);
        const Lag lag = correlated[scale] ? lag_between(upper_detail, lower_detail, spacing) : Lag{};
        // The flanks of a slow pulse show faintly at fast scales, and there no lag can exceed about two spacings.
        const bool is_timed = 3 * lag.error < to_double(spacing);
        // Slow scales time a signal poorly. They go with the faster ones of the same signal, unless they show a lag.
        is_taken = is_timed && (std::abs(lag.columns) + 3 * lag.error < least_lag ||
                                (is_taken && std::abs(lag.columns) < 3 * lag.error));
        if (is_taken) {
            add_to(signal, upper_detail);
            add_to(signal, lower_detail);
        }
    }
    return signal;
}

} // namespace

std::vector<float> undispersed_signal(const Spectrogram& spectrogram, const DmPlan& plan) {
    constexpr std::size_t fewest_strips = 4; // in a half: the filter also takes one strip's worth of every pulse
    const double least_dm = least_sought_dm(plan, nearest_pulsar_dm);
    for (std::vector<Strip>& halves : spectrogram.halvings(fewest_strips))
        for (std::size_t i = 0; i < halves.size(); i += 2)
            if (std::vector<float> signal = undispersed_in(std::move(halves[i]), std::move(halves[i + 1]), least_dm);
                !signal.empty())
                return signal;
    return {};
}

} // namespace ozma::dispersed
