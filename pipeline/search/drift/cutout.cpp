#include "pipeline/search/drift/cutout.hpp"

#include "pipeline/core/statistics.hpp"

#include <numbers>
#include <numeric>

namespace ozma::drift {
namespace {

constexpr std::size_t taps = 8;
constexpr std::size_t phases = 64;

using Taps = std::array<float, taps>;

// Lanczos weights for a place that is phase / phases of a column beyond the fourth tap.
const std::array<Taps, phases> weights = [] {
    const auto sinc = [](double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); };
    std::array<Taps, phases> all{};
    for (std::size_t phase = 0; phase < phases; ++phase) {
        for (std::size_t tap = 0; tap < taps; ++tap) {
            const double x = to_double(tap) + 1 - to_double(taps) / 2 - to_double(phase) / phases;
            all[phase][tap] = static_cast<float>(sinc(x) * sinc(2 * x / taps));
        }
        const float total = std::reduce(all[phase].begin(), all[phase].end());
        for (float& weight : all[phase])
            weight /= total;
    }
    return all;
}();

} // namespace

Cutout::Cutout(PowerWindow& power_window, const TrackPlan& plan, std::size_t chirp, Track track, double half_width,
               std::span<const RowNoise> noise)
    : plan_(plan), noise_(noise), width_(2 * (static_cast<std::size_t>(half_width) + taps)) {
    for (std::size_t row = 0; row < rows(); ++row)
        firsts_.push_back(std::llround(track.at(to_double(row))) - static_cast<Column>(width_ / 2));
    cells_ = power_window.cut(chirp, 0, firsts_, width_);
}

PowerSum Cutout::interpolated(std::size_t row, double place) const {
    const auto fine = static_cast<std::size_t>(place * phases + 0.5); // NOLINT(bugprone-incorrect-roundings): positive
    const float* const cells = &cells_[row * width_ + fine / phases + 1 - taps / 2];
    if (cells[taps / 2 - 1] == 0 && cells[taps / 2] == 0)
        return {};
    const Taps& weight = weights[fine % phases];
    return {std::transform_reduce(weight.begin(), weight.end(), cells, 0.0F), noise_[row].powers, noise_[row].powers};
}

PowerSum Cutout::boxed(std::size_t row, double place, double width) const {
    // Cell i covers from i to i + 1 here.
    const double low = place + 0.5 - width / 2;
    const double high = low + width;
    double excess = 0;
    double weights_sum = 0;
    double squares = 0;
    for (auto i = static_cast<std::size_t>(low); to_double(i) < high; ++i) {
        const float cell = cells_[row * width_ + i];
        const double weight = cell == 0 ? 0 : std::min(high, to_double(i + 1)) - std::max(low, to_double(i));
        excess += weight * cell;
        weights_sum += weight;
        squares += weight * weight;
    }
    return {excess, noise_[row].powers * weights_sum,
            noise_[row].powers * std::min(squares * plan_.bins_per_value, weights_sum * weights_sum)};
}

PowerSum Cutout::at(std::size_t row, double column, double width) const {
    const double place = column - to_double(firsts_[row]);
    const double reach = plan_.stored() ? width / 2 + 1 : to_double(taps) / 2 + 1;
    if (!has_data(row) || place < reach || place + reach > to_double(width_))
        return {};
    const PowerSum sum = width == 0       ? boxed(row, std::round(place), 1)
                         : plan_.stored() ? boxed(row, place, width)
                                          : interpolated(row, place);
    const double weight = noise_[row].weight;
    return {sum.excess * weight, sum.mean * weight, sum.variance * weight * weight};
}

PowerSum Cutout::along(Track track, double width) const {
    PowerSum sum;
    for (std::size_t row = 0; row < rows(); ++row)
        sum += at(row, track.at(to_double(row)), width);
    return sum;
}

Cutout::MedianExcess Cutout::median_along(Track track, double width) const {
    std::vector<float> ratios;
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
    const auto cells = std::span(cells_).subspan(row * width_ + first, index(place + half_width) + 1 - first);
    const auto highest = std::ranges::max_element(cells);
    return {*highest / plan_.row_gamma_shape(),
            to_double(firsts_[row]) + to_double(first) + to_double(highest - cells.begin())};
}

} // namespace ozma::drift
