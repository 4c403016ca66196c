#include "pipeline/stages/track_sum/cutout.hpp"

#include "pipeline/core/statistics.hpp"

namespace ozma::drift {

Cut Cutout::around(const TrackPlan& plan, std::size_t chirp, Track track, double half_width) {
    Cut cut{chirp, 0, std::vector<Column>(plan.rows), 2 * (static_cast<std::size_t>(half_width) + lanczos_taps)};
    for (std::size_t row = 0; row < plan.rows; ++row)
        cut.firsts[row] = nearest_whole(track.at(to_double(row))) - static_cast<Column>(cut.width / 2);
    return cut;
}

Cutout::MedianExcess Cutout::median_along(Track track, double width) const {
    std::vector<float> ratios;
    ratios.reserve(rows());
    double shapes = 0;
    for (std::size_t row = 0; row < rows(); ++row)
        if (const PowerSum sum = at(row, track.at(to_double(row)), width); sum.mean > 0) {
            ratios.push_back(static_cast<float>(sum.ratio()));
            shapes += sum.gamma_shape();
        }
    if (ratios.empty())
        return {};
    const MedianLevel by_median(shapes / to_double(ratios.size()));
    return {by_median.level(ratios) - 1, 1 / std::sqrt(by_median.level_shape(to_double(ratios.size())))};
}

std::pair<double, double> Cutout::peak(std::size_t row, double column, double half_width) const {
    const double place = column - to_double(firsts_[row]);
    const auto index = [&](double at) { return static_cast<std::size_t>(std::clamp(at, 0.0, to_double(width_ - 1))); };
    const std::size_t first = index(std::ceil(place - half_width));
    const auto cells = cells_.subspan(row * width_ + first, index(place + half_width) + 1 - first);
    const auto highest = std::ranges::max_element(cells);
    return {*highest / plan_.row_gamma_shape(),
            to_double(firsts_[row]) + to_double(first) + to_double(highest - cells.begin())};
}

} // namespace ozma::drift
