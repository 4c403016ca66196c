#include "pipeline/search/peaks/boxcar.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/search/peaks/profile.hpp"
#include "pipeline/search/peaks/roughness.hpp"

#include <array>

namespace ozma::peaks {
namespace {

using Offset = std::ptrdiff_t; // in cells, from the first of a line's two

constexpr double doubt = 1.8;        // times the log of the chance, so a third more sigmas
constexpr double towering_ratio = 2; // over both sides; ripple does not reach it

// A way to fit the baseline. Short flanks leave little to check the fit by, so a line must exceed their misfit by more.
struct Flanks {
    Offset cells; // on each side
    bool curved;
    double least_over_misfit;
};
constexpr std::array<Flanks, 4> all_flanks{{{12, false, 8}, {12, true, 8}, {6, true, 10}, {3, false, 14}}};

Offset flank_cell(int side, Offset index) {
    return side < 0 ? -2 - index : 3 + index;
}

double place_of(Offset cell) {
    return to_double(cell) - 0.5;
}

struct FlankValue {
    double place; // in cells from the line's middle
    double value;
};

// A baseline's logarithm.
struct Parabola {
    double middle = 0;
    double slope = 0;
    double curvature = 0;
    double middle_variance = 0; // in units of one cell's
    double misfit_variance = 0;
    double freedom = 0;

    [[nodiscard]] double at(double place) const { return middle + (slope + curvature * place) * place; }
};

// Least squares, by polynomials that are orthogonal over the places.
Parabola fit_parabola(const std::vector<FlankValue>& values, bool curved) {
    const auto sum = [&](auto term) {
        double total = 0;
        for (const FlankValue& one : values)
            total += term(one.place, one.value);
        return total;
    };
    const double count = to_double(values.size());
    const double mean = sum([](double x, double) { return x; }) / count;
    const double spread = sum([&](double x, double) { return std::pow(x - mean, 2); });
    const double skew = sum([&](double x, double) { return x * std::pow(x - mean, 2); }) / spread;
    const auto bend = [&](double x) { return curved ? (x - skew) * (x - mean) - spread / count : 0; };
    const double bends = curved ? sum([&](double x, double) { return std::pow(bend(x), 2); }) : 1;

    const double tilt = sum([&](double x, double y) { return (x - mean) * y; }) / spread;
    Parabola fit{.curvature = sum([&](double x, double y) { return bend(x) * y; }) / bends};
    fit.slope = tilt - fit.curvature * (skew + mean);
    fit.middle = sum([](double, double y) { return y; }) / count - tilt * mean + fit.curvature * bend(0);
    fit.middle_variance = 1 / count + mean * mean / spread + bend(0) * bend(0) / bends;
    fit.freedom = count - (curved ? 3 : 2);
    fit.misfit_variance =
        sum([&](double x, double y) { return std::pow(y - fit.at(x), 2); }) / std::max(fit.freedom, 1.0);
    return fit;
}

// What the fit gives to each pair of cells of two whole flanks, from the nearest pair on.
std::vector<double> pair_weights(const Flanks& flanks) {
    std::vector<double> weights;
    for (Offset pair = 0; pair < flanks.cells; ++pair) {
        std::vector<FlankValue> values;
        for (Offset i = 0; i < flanks.cells; ++i)
            for (const int side : {-1, 1})
                values.push_back({place_of(flank_cell(side, i)), i == pair ? 1.0 : 0.0});
        weights.push_back(fit_parabola(values, flanks.curved).at(0.5));
    }
    return weights;
}

// For each of all_flanks, and then for a towering line: how many powers a cell is worth.
using CellShapes = std::array<double, all_flanks.size() + 1>;

// The widest boxcars have too few neighbours to show the band's roughness, so narrower ones are asked too. Where the
// gain's spectrum falls as f^-1.5, what it adds to a boxcar's variance over that of noise grows as the width^1.5.
CellShapes measure_shapes(const Cells& cells, std::size_t first, double cell_shape) {
    constexpr std::size_t few_cells = 128;
    constexpr Offset near = 40;
    constexpr Offset far = 400;
    constexpr Offset finer_reach = 128;
    const NearbyBoxcars alike(cells.means, first, 2, far, cell_shape);
    const std::size_t pieces = cells.quarters.empty() ? cells.bins : 4;
    const NearbyBoxcars finer(cells.quarters.empty() ? cells.power : cells.quarters, pieces * (first + 1) - 1,
                              static_cast<Offset>(3 * pieces), finer_reach, cell_shape / to_double(pieces));
    const auto variance_for = [&](std::span<const double> weights) {
        // Far away, the scatter of one side alone is none of this line's concern.
        const std::optional<double> below = alike.variance(weights, -far, 0);
        const std::optional<double> above = alike.variance(weights, 0, far);
        const double of_finer =
            cells.means.size() <= few_cells ? finer.variance(weights, -finer_reach, finer_reach).value_or(1) : 1;
        return std::max({alike.variance(weights, -near, near).value_or(1),
                         std::min(below.value_or(above.value_or(1)), above.value_or(below.value_or(1))),
                         1 + (of_finer - 1) * std::pow(to_double(pieces), 1.5)});
    };
    const double least = variance_for(std::array{10.0 / 7, 0.0, -3.0 / 7}); // the shortest parabola
    CellShapes shapes{};
    shapes.back() = cell_shape / least;
    for (std::size_t i = 0; i < all_flanks.size(); ++i)
        shapes.at(i) = cell_shape / std::max(least, variance_for(pair_weights(all_flanks.at(i))));
    return shapes;
}

// One boxcar: two cells, and what lies around them.
class Boxcar {
public:
    // A cell sums `noise_shape` powers, and scatters as if it summed `cell_shape`.
    Boxcar(const Cells& cells, std::size_t first, double noise_shape, double cell_shape)
        : power_(cells.power), cells_(cells.means), cell_bins_(cells.bins), first_(first), noise_shape_(noise_shape),
          cell_shape_(cell_shape) {}

    [[nodiscard]] std::optional<WideLine> line_over(const Flanks& flanks, double most_log_chance) const {
        const std::optional<Parabola> baseline = plain_baseline(flanks);
        return baseline ? line_over(*baseline, false, most_log_chance) : std::nullopt;
    }

    [[nodiscard]] std::optional<WideLine> towering_line(double most_log_chance) const {
        const std::optional<Parabola> baseline = baseline_far_below();
        return baseline ? line_over(*baseline, true, most_log_chance) : std::nullopt;
    }

private:
    [[nodiscard]] std::optional<WideLine> line_over(const Parabola& baseline, bool is_towering,
                                                    double most_log_chance) const {
        // Near the threshold, noise can help a bend of the band to pass. Only long, straight flanks rule one out.
        const bool is_plain = baseline.freedom > 20 && baseline.curvature == 0;
        const double needed = (is_plain ? 1 : doubt) * most_log_chance;
        const auto noise_for = [&](double shape) { return Noise{2 * shape, shape / baseline.middle_variance}; };
        const double chance = log_chance(ratio_to(baseline), noise_for(cell_shape_));
        const double gain_variance = (1 / cell_shape_ - 1 / noise_shape_) * (0.5 + baseline.middle_variance);
        if (chance >= needed ||
            (gain_variance > 0 && ratio_to(baseline) < rough_threshold(needed, noise_for(noise_shape_), gain_variance)))
            return std::nullopt;
        const std::optional<WideLine> found = measure(baseline, chance);
        return found && !is_a_crest(baseline, found->bins.size(), is_towering) && !is_a_corner(baseline) ? found
                                                                                                         : std::nullopt;
    }

    // NaN beyond the band. It is corrected for the mean of a logarithm, which lies under the logarithm of the mean.
    [[nodiscard]] double log_at(Offset offset) const {
        const std::size_t cell = first_ + static_cast<std::size_t>(offset);
        return cell < cells_.size() ? std::log(cells_[cell] + 1e-36) + 0.5 / std::max(cell_shape_, 1.0) : left_out;
    }

    [[nodiscard]] double ratio_to(const Parabola& baseline) const {
        return (cells_[first_] / std::exp(baseline.at(-0.5)) + cells_[first_ + 1] / std::exp(baseline.at(0.5))) / 2;
    }

    [[nodiscard]] double cell_variance() const { return log_variance(cell_shape_); }

    // Whether the line is so far above the noise that a baseline which does not fit would show.
    [[nodiscard]] bool is_clear(const Parabola& baseline) const {
        constexpr double clear_sigmas = 12;
        return std::log(ratio_to(baseline)) > clear_sigmas * std::sqrt(cell_variance());
    }

    // Empty unless each side has two cells.
    [[nodiscard]] std::vector<FlankValue> flank_values(Offset below, Offset above) const {
        std::vector<FlankValue> values;
        for (const int side : {-1, 1}) {
            const std::size_t before = values.size();
            for (Offset i = 0; i < (side < 0 ? below : above); ++i)
                if (const double value = log_at(flank_cell(side, i)); !std::isnan(value))
                    values.push_back({place_of(flank_cell(side, i)), value});
            if (values.size() < before + 2)
                return {};
        }
        return values;
    }

    // A flank may be cut short, since the band's edge or a step may lie in it.
    [[nodiscard]] std::optional<Parabola> plain_baseline(const Flanks& flanks) const {
        const Offset all = flanks.cells;
        const Offset few = std::max<Offset>(all / 3, 2);
        for (const auto& [below, above] : {std::pair(all, all), {few, all}, {all, few}}) {
            const std::vector<FlankValue> values = flank_values(below, above);
            if (static_cast<Offset>(values.size()) < all + few)
                continue;
            Parabola fit = fit_parabola(values, flanks.curved);
            const double by_chance = cell_variance() * (1 + std::sqrt(2 / fit.freedom));
            const double misfit = std::sqrt(std::max(0.0, fit.misfit_variance - by_chance));
            if (std::log(ratio_to(fit)) > flanks.least_over_misfit * misfit &&
                is_above_both_sides(fit, values.size() == 24))
                return fit;
        }
        return std::nullopt;
    }

    // Beside a step or a knee, a boxcar is above a baseline through both flanks, but in line with one of them. The
    // misfit shows that too, unless it is lost in the noise. Only long flanks can vouch for a curvature.
    [[nodiscard]] bool is_above_both_sides(const Parabola& baseline, bool trusts_curvature) const {
        const double height = std::log(ratio_to(baseline));
        const double curvature = trusts_curvature || is_clear(baseline) ? baseline.curvature : 0;
        for (const int side : {-1, 1}) {
            std::vector<FlankValue> values;
            double nearest = 0; // their mean distance from the baseline
            for (Offset i = 0; i < 6; ++i)
                if (const Offset cell = flank_cell(side, i); !std::isnan(log_at(cell))) {
                    const double place = place_of(cell);
                    values.push_back({place, log_at(cell) - curvature * place * place});
                    if (values.size() <= 2)
                        nearest += (log_at(cell) - baseline.at(place)) / 2;
                }
            if (values.size() < 2 || nearest > height / 2 ||
                (!is_clear(baseline) && values.size() > 3 &&
                 fit_parabola(values, false).middle > baseline.middle + height / 2))
                return false;
        }
        return true;
    }

    // Where a band bends sharply or ends, it may rise to an ear. The slopes on its two sides then meet above it.
    [[nodiscard]] bool is_a_corner(const Parabola& baseline) const {
        constexpr double highest_ear = 4;
        constexpr double steep = 0.1;
        const double top = std::log(ratio_to(baseline)) + baseline.middle;
        // A baseline across a high step is steep, and the boxcar is then far above it but hardly above the upper side.
        const double height = top - baseline.middle;
        const double over_upper_side = top - std::max(log_at(-3) + log_at(-2), log_at(3) + log_at(4)) / 2;
        if (std::abs(baseline.slope) > steep && height > 2 * steep && over_upper_side < height / 3)
            return true;
        if (ratio_to(baseline) > highest_ear)
            return false;
        const auto side_line = [&](int side, Offset cells) {
            std::vector<FlankValue> values = flank_values(cells, cells);
            std::erase_if(values, [&](const FlankValue& one) { return one.place * side < 0; });
            return values.empty() ? baseline : fit_parabola(values, false);
        };
        if (64 * cell_bins_ >= power_.size() && (side_line(-1, 3).middle + side_line(1, 3).middle) / 2 > top)
            return true;
        // At an end of the band there is too little flank to show that, so the band must be fairly level there.
        const int inward = first_ < 5 ? 1 : (first_ + 7 > cells_.size() ? -1 : 0);
        return inward != 0 && (std::abs(baseline.slope) > steep ||
                               (!is_clear(baseline) &&
                                (over_upper_side < height / 2 || 12 * std::abs(side_line(inward, 12).slope) > height)));
    }

    // A strong line has wings and sidelobes that no parabola fits, but it needs no exact baseline either.
    [[nodiscard]] std::optional<Parabola> baseline_far_below() const {
        constexpr Offset cells = 6;
        std::array<std::vector<float>, 2> sides;
        for (const FlankValue& one : flank_values(cells, cells))
            sides.at(one.place < 0 ? 0 : 1).push_back(static_cast<float>(one.value));
        if (sides[0].empty())
            return std::nullopt;
        const Parabola level{.middle = std::max(median(sides[0]), median(sides[1])),
                             .middle_variance = 1.5 / to_double(std::min(sides[0].size(), sides[1].size()))};
        return ratio_to(level) >= towering_ratio ? std::optional(level) : std::nullopt;
    }

    // Ripple and the scallops of coarse channels have their next crest within three widths. A towering line may have a
    // neighbour on one side, if the band goes on without one on the other.
    [[nodiscard]] bool is_a_crest(const Parabola& baseline, std::size_t line_bins, bool is_towering) const {
        const auto cells = static_cast<Offset>(3 * line_bins / cell_bins_);
        const double notable = std::max(std::log(ratio_to(baseline)) / 2, 5 * std::sqrt(cell_variance()));
        int sides = 0;
        for (const int side : {-1, 1}) {
            double lowest = std::numeric_limits<double>::infinity();
            double rise = 0;
            for (Offset i = -1; i < cells; ++i)
                if (const Offset cell = flank_cell(side, i); !std::isnan(log_at(cell))) {
                    const double value = log_at(cell) - baseline.slope * place_of(cell);
                    lowest = std::min(lowest, value);
                    rise = std::max(rise, value - std::max(lowest, baseline.middle - notable));
                }
            sides += rise > notable ? 1 : 0;
        }
        const auto reach = static_cast<std::size_t>(cells);
        const bool has_room = first_ >= reach && first_ + 2 + reach <= cells_.size();
        return sides > (is_towering && has_room ? 1 : 0);
    }

    // Empty if the line's width is not about the boxcar's.
    [[nodiscard]] std::optional<WideLine> measure(const Parabola& baseline, double chance) const {
        const std::size_t first = (first_ - 2) * cell_bins_;
        const double height = ratio_to(baseline) - 1;
        std::vector<float> excess(6 * cell_bins_);
        for (std::size_t k = 0; k < excess.size(); ++k) {
            const double ratio =
                power_[first + k] / std::exp(baseline.at((to_double(k) + 0.5) / to_double(cell_bins_) - 3));
            excess[k] = static_cast<float>(std::isnan(ratio) ? height / 2 : ratio - 1);
        }
        const IndexRange bins = half_power_bins(excess, height);
        if (bins.size() > std::min(4 * cell_bins_, power_.size() / band_over_widest) ||
            bins.size() < std::max<std::size_t>(cell_bins_ / 2, 3) || bins.end <= 2 * cell_bins_ ||
            bins.first >= 4 * cell_bins_)
            return std::nullopt;
        double sum = 0;
        for (std::size_t k = bins.first; k < bins.end; ++k)
            sum += excess[k];
        return WideLine{{first + bins.first, first + bins.end},
                        1 + sum / to_double(bins.size()),
                        sum * std::exp(baseline.middle),
                        chance};
    }

    std::span<const float> power_;
    std::span<const float> cells_;
    std::size_t cell_bins_;
    std::size_t first_;
    double noise_shape_;
    double cell_shape_;
};

std::optional<WideLine> best_line(const Cells& cells, std::size_t first, double noise_shape, const CellShapes& shapes,
                                  double most_log_chance) {
    std::optional<WideLine> best;
    for (std::size_t i = 0; i < all_flanks.size(); ++i)
        if (const std::optional<WideLine> line =
                Boxcar(cells, first, noise_shape, shapes.at(i)).line_over(all_flanks.at(i), most_log_chance);
            line && (!best || line->log_chance < best->log_chance))
            best = line;
    return best ? best : Boxcar(cells, first, noise_shape, shapes.back()).towering_line(most_log_chance);
}

} // namespace

std::optional<WideLine> line_in_boxcar(const Cells& cells, std::size_t first, double cell_shape,
                                       double most_log_chance) {
    CellShapes of_noise{};
    of_noise.fill(cell_shape);
    if (!best_line(cells, first, cell_shape, of_noise, most_log_chance))
        return std::nullopt;
    return best_line(cells, first, cell_shape, measure_shapes(cells, first, cell_shape), most_log_chance);
}

} // namespace ozma::peaks
