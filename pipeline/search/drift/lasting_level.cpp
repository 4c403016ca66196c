#include "pipeline/search/drift/lasting_level.hpp"

namespace ozma::drift {
namespace {

constexpr std::size_t most_spans = 5;
constexpr float median_errors = 1.25F; // a median errs this much more than a mean

// Of a column that has data in every row.
double gamma_shape_of(std::span<const RowNoise> noise) {
    PowerSum sum;
    for (const RowNoise& row : noise)
        sum += {0, row.powers * row.weight, row.powers * row.weight * row.weight};
    return sum.mean > 0 ? sum.gamma_shape() : 0;
}

} // namespace

LastingLevel::LastingLevel(PowerWindow& power_window, const TrackPlan& plan, std::span<const RowNoise> noise,
                           Columns columns, std::size_t spacing)
    : first_(columns.first), spacing_(spacing), ratios_(fft::divide_up(columns.size(), spacing)) {
    const std::size_t spans = noise.empty() ? 0 : (std::min(noise.size(), most_spans) - 1) | 1;
    std::vector<Comb> combs;
    std::vector<double> medians; // [comb]: of a ratio on noise
    double shape = 0;
    for (std::size_t span = 0; span < spans; ++span) {
        const IndexRange rows{noise.size() * span / spans, noise.size() * (span + 1) / spans};
        if (const std::span<const RowNoise> own = noise.subspan(rows.first, rows.size()); gamma_shape_of(own) > 0) {
            combs.push_back({plan.chirps.size() / 2,
                             rows.first,
                             own,
                             {to_double(columns.first), 0},
                             ratios_.size(),
                             to_double(spacing)});
            medians.push_back(gamma_quantile(gamma_shape_of(own), 0.5));
            shape += gamma_shape_of(own);
        }
    }
    const std::vector<std::vector<PowerSum>> sums = power_window.sum(combs);
    for (std::size_t i = 0; i < ratios_.size(); ++i) {
        std::array<float, most_spans> own{};
        std::size_t count = 0;
        for (std::size_t span = 0; span < sums.size(); ++span)
            if (sums[span][i].mean > 0)
                own.at(count++) = static_cast<float>(sums[span][i].ratio() / medians[span]);
        ratios_[i] = count > 0 ? short_median(std::span(own).first(count)) : std::numeric_limits<float>::quiet_NaN();
    }
    if (shape > 0)
        noise_scatter_ = median_errors / static_cast<float>(std::sqrt(shape));
}

std::vector<float> LastingLevel::with_data(Columns columns) const {
    const auto own = std::span(ratios_).subspan(static_cast<std::size_t>(columns.first - first_) / spacing_,
                                                fft::divide_up(columns.size(), spacing_));
    std::vector<float> some(own.begin(), own.end());
    std::erase_if(some, [](float ratio) { return std::isnan(ratio); });
    return some;
}

Estimate LastingLevel::level(Columns columns, double independent) const {
    std::vector<float> some = with_data(columns);
    return {2 * some.size() * spacing_ > columns.size() ? median(some) : 1,
            median_errors * noise_scatter_ / static_cast<float>(std::sqrt(independent))};
}

// It sets in where the columns scatter half as much again as noise does, which they seldom do by chance.
float LastingLevel::ripple_factor(Columns columns) const {
    std::vector<float> some = with_data(columns);
    if (some.empty())
        return 1;
    subtract_median(some);
    const float scatter = median(some) / static_cast<float>(median_distance_sigmas);
    return std::max(2 * scatter / noise_scatter_ - 2, 1.0F);
}

} // namespace ozma::drift
