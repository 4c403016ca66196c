#include "pipeline/search/peaks/roughness.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/search/peaks/boxcar.hpp"
#include "pipeline/search/peaks/profile.hpp"

#include <numeric>

namespace ozma::peaks {

double log_variance(double gamma_shape) {
    return (1 + 0.6 / std::max(gamma_shape, 1.0)) / gamma_shape;
}

double rough_threshold(double log_chance, Noise noise, double gain_variance) {
    constexpr double most_variance = 0.1; // what scatters more is a comb or a dead band, and no wandering gain
    return std::exp(std::hypot(std::log(threshold(log_chance, noise)),
                               sigma_of(log_chance) * std::sqrt(std::min(gain_variance, most_variance))));
}

NearbyBoxcars::NearbyBoxcars(std::span<const float> cells, std::size_t first, std::ptrdiff_t own, std::ptrdiff_t reach,
                             double cell_shape)
    : reach_(reach), cell_variance_(log_variance(cell_shape)) {
    for (std::ptrdiff_t at = -reach - margin; at <= reach + margin; ++at) {
        const std::size_t cell = first + static_cast<std::size_t>(at);
        logs_.push_back(cell < cells.size() && std::abs(at) > own ? std::log(cells[cell] + 1e-36) : left_out);
    }
    // A few steps and bright lines are no roughness, but would spoil every boxcar whose flanks reach them.
    constexpr double step_sigmas = 4.5;
    std::vector<float> jumps;
    for (std::size_t i = 1; i < logs_.size(); ++i)
        jumps.push_back(static_cast<float>(std::abs(logs_[i] - logs_[i - 1])));
    std::vector<float> live;
    std::ranges::copy_if(jumps, std::back_inserter(live), [](float jump) { return jump >= 0; });
    const double usual =
        std::max(live.empty() ? 0 : median(live) / median_distance_sigmas, std::sqrt(2 * cell_variance_));
    for (std::size_t i = 0; i < jumps.size(); ++i)
        if (jumps[i] > step_sigmas * usual)
            logs_[i] = logs_[i + 1] = left_out;
}

std::optional<double> NearbyBoxcars::variance(std::span<const double> weights, std::ptrdiff_t from,
                                              std::ptrdiff_t to) const {
    constexpr std::size_t fewest = 10;
    std::vector<float> contrasts;
    for (std::ptrdiff_t at = from; at <= to; ++at) {
        const auto first = static_cast<std::size_t>(reach_ + margin + at);
        double contrast = logs_[first] + logs_[first + 1];
        for (std::size_t i = 0; i < weights.size(); ++i)
            contrast -= weights[i] * (logs_[first - 2 - i] + logs_[first + 3 + i]);
        if (!std::isnan(contrast))
            contrasts.push_back(static_cast<float>(std::abs(contrast)));
    }
    if (contrasts.size() < fewest)
        return std::nullopt;
    const double of_noise = 2 * std::inner_product(weights.begin(), weights.end(), weights.begin(), 1.0);
    const double precision = 1.4 / std::sqrt(to_double(contrasts.size()));
    const double ratio =
        median_without_steps(contrasts) / median_distance_sigmas / std::sqrt(of_noise * cell_variance_);
    return std::pow(1 + std::clamp(std::log(ratio) / precision - 2, 0.0, 1.0) * (ratio * (1 + precision) - 1), 2);
}

} // namespace ozma::peaks
