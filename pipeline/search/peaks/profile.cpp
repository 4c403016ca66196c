#include "pipeline/search/peaks/profile.hpp"

#include "pipeline/core/compiler.hpp"
#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"

#include <numeric>

namespace ozma::peaks {
namespace {

// Kadane's maximum subarray.
IndexRange most_above(std::span<const float> excess, double floor) {
    IndexRange best{0, 1};
    double best_sum = excess.front() - floor;
    double sum = 0;
    for (std::size_t k = 0, first = 0; k < excess.size(); ++k) {
        if (sum <= 0) {
            sum = 0;
            first = k;
        }
        sum += excess[k] - floor;
        if (sum > best_sum) {
            best_sum = sum;
            best = {first, k + 1};
        }
    }
    return best;
}

// The bins next to a peak that have over half of its excess.
IndexRange half_power_bins_at(std::span<const float> excess, std::size_t peak) {
    IndexRange bins{peak, peak + 1};
    while (bins.first > 0 && excess[bins.first - 1] > std::abs(excess[peak]) / 2)
        --bins.first;
    while (bins.end < excess.size() && excess[bins.end] > std::abs(excess[peak]) / 2)
        ++bins.end;
    return bins;
}

// What lies under a peak, by the medians of ever longer stretches on one side. Other peaks do not move those.
struct Pedestal {
    std::size_t reach = 0;
    double power = 0; // summed over its bins
    double top = 0;   // the highest stretch
};

Pedestal pedestal_beside(std::span<const float> excess, std::size_t peak, bool upward, double gamma_shape) {
    constexpr double raised_sigmas = 5;
    const std::size_t room = std::min(upward ? excess.size() - 1 - peak : peak, excess.size() / 8);
    const double median_over_mean = 1 - 0.3 / gamma_shape;
    Pedestal pedestal;
    std::vector<float> stretch;
    for (std::size_t near = 2; 2 * near <= room && near <= 2 * std::max<std::size_t>(pedestal.reach, 2); near *= 2) {
        const std::span<const float> bins = excess.subspan(upward ? peak + near + 1 : peak - 2 * near, near);
        stretch.assign(bins.begin(), bins.end());
        const double height = (median(stretch) + 1) / median_over_mean - 1;
        if (height * std::sqrt(gamma_shape * to_double(near)) > raised_sigmas)
            pedestal = {2 * near, pedestal.power + height * to_double(near), std::max(pedestal.top, height)};
    }
    return pedestal;
}

} // namespace

OZMA_VECTORIZED bool are_mostly_within(std::span<const float> values, double limit) {
    const auto most = static_cast<float>(limit);
    std::uint32_t within = 0;
    for (const float value : values)
        within += value <= most ? 1U : 0U;
    return 2 * std::size_t{within} > values.size();
}

double median_without_steps(std::span<float> distances) {
    constexpr float furthest = 5; // times the median, which is 3.4 standard deviations
    const float most = furthest * median(distances);
    const auto is_kept = [&](float distance) { return distance <= most; };
    const auto kept = static_cast<std::size_t>(std::ranges::count_if(distances, is_kept));
    if (kept == 0 || 32 * (distances.size() - kept) < distances.size())
        return most / furthest;
    std::partition(distances.begin(), distances.end(), is_kept);
    return median(distances.first(kept));
}

IndexRange half_power_bins(std::span<const float> excess, double height) {
    IndexRange bins = most_above(excess, height / 2);
    for (int round = 0; round < 2; ++round) {
        const std::span<const float> top =
            excess.subspan(bins.first + bins.size() / 4, bins.size() - bins.size() / 4 * 2);
        bins = most_above(excess, std::reduce(top.begin(), top.end(), 0.0) / to_double(top.size()) / 2);
    }
    return bins;
}

// Beyond two bins, a tone's skirt holds under a quarter of its peak's power.
SignalBins signal_bins_at(std::span<const float> excess, std::size_t peak, double gamma_shape) {
    const Pedestal below = pedestal_beside(excess, peak, false, gamma_shape);
    const Pedestal above = pedestal_beside(excess, peak, true, gamma_shape);
    const double power = below.power + above.power;
    const double height = power > 0 ? power / to_double(below.reach + above.reach) : 0;
    const double highest = (1 + std::max(below.top, above.top)) *
                           (1 + 5 / std::sqrt(gamma_shape) + 10 / gamma_shape); // that the band reaches
    const IndexRange own = half_power_bins_at(excess, peak);
    const std::size_t reach = std::max(4 * std::max<std::size_t>({below.reach, above.reach, 2}), own.size());
    if (power < excess[peak] || excess[peak] > highest)
        return {own, reach};
    const std::size_t first = peak - std::min(peak, 2 * below.reach + 2);
    const std::size_t end = std::min(peak + 2 * above.reach + 3, excess.size());
    std::vector<float> clipped; // or a few high bins would pass for the whole
    for (const float value : excess.subspan(first, end - first))
        clipped.push_back(std::min(value, static_cast<float>(height + (1 + height) / std::sqrt(gamma_shape) / 4)));
    const IndexRange bins = half_power_bins(clipped, 0.7 * height);
    const bool holds_peak = first + bins.first <= peak && peak < first + bins.end;
    return {holds_peak ? IndexRange{first + bins.first, first + bins.end} : own, reach};
}

} // namespace ozma::peaks
