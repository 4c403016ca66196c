#include "pipeline/search/drift/profile.hpp"

namespace ozma::drift {
namespace {

constexpr std::size_t most_stretches = 16; // of time
constexpr double steps_in_extent = 16;
// One slope is sharper than another if it lowers chi-squared by this much, which is four standard deviations.
constexpr double significant_change = 16;

// The power in `width` columns. Voltages' cells are a bin apart, and any number of them is taken.
PowerSum across(const TrackPlan& plan, const Cutout& cutout, std::size_t row, double column, double width) {
    if (plan.stored())
        return cutout.at(row, column, width);
    const double bin = to_double(plan.bin_columns);
    const auto bins = static_cast<int>(std::max(std::round(width / bin), 1.0));
    PowerSum sum;
    for (int i = 0; i < bins; ++i)
        sum += cutout.at(row, column + (i - (bins - 1) / 2.0) * bin, bin);
    return sum;
}

double step_for(const TrackPlan& plan, double extent) {
    const double bin = to_double(plan.bin_columns);
    return bin * std::max(std::round(extent / steps_in_extent / bin), 1.0);
}

// The outermost places, in steps, at which the values reach half of their peak.
Interval half_peak_places(std::span<const double> values) {
    const double half = std::ranges::max(values) / 2;
    if (!(half > 0))
        return {to_double(values.size() - 1) / 2, to_double(values.size() - 1) / 2};
    std::size_t first = 0;
    std::size_t last = values.size() - 1;
    while (values[first] < half)
        ++first;
    while (values[last] < half)
        --last;
    const auto beyond = [&](std::size_t inner, std::size_t outer) {
        return outer < values.size() ? (values[inner] - half) / (values[inner] - values[outer]) : 0.5;
    };
    return {to_double(first) - beyond(first, first - 1), to_double(last) + beyond(last, last + 1)};
}

// The profile in a few stretches of time, as logarithms, in which the noise is the same on and off the signal.
class Profiles {
public:
    // The profiles are compared over `half_width` columns to each side of where the track is in row `pivot`.
    Profiles(const TrackPlan& plan, const Cutout& cutout, Track track, double pivot, double step, double half_width)
        : track_(track), pivot_(pivot), step_(step), compared_(static_cast<int>(std::ceil(half_width / step))),
          kept_(compared_ +
                static_cast<int>(
                    std::min(4 * half_width, half_width + std::abs(track.slope) * to_double(cutout.rows())) / step)) {
        const std::size_t count = std::min(most_stretches, cutout.rows());
        for (std::size_t stretch = 0; stretch < count; ++stretch) {
            const IndexRange rows{stretch * cutout.rows() / count, (stretch + 1) * cutout.rows() / count};
            Stretch own{to_double(rows.first + rows.end - 1) / 2, {}};
            bool has_data = false;
            for (int place = -kept_; place <= kept_; ++place) {
                PowerSum sum;
                for (std::size_t row = rows.first; row < rows.end; ++row)
                    sum += across(plan, cutout, row, track.at(to_double(row)) + place * step, step);
                const double floor = sum.mean > 0 ? 1 / std::sqrt(sum.gamma_shape()) : 0; // tames the lower tail
                own.logs.push_back(std::log((std::max(sum.ratio(), 1e-3) + floor) / (1 + floor)));
                has_data = has_data || sum.mean > 0;
            }
            if (has_data)
                stretches_.push_back(std::move(own));
        }
    }

    struct Stack {
        double slope = 0;
        std::vector<double> mean{}; // [step]
        double sharpness = 0;       // what the mean explains of the values' squares, less what their noise adds to that
        double variance = 0;        // of one value about the mean
    };

    [[nodiscard]] std::size_t stretches() const { return stretches_.size(); }
    [[nodiscard]] double column_of(double place) const { return track_.at(pivot_) + (place - compared_) * step_; }

    [[nodiscard]] Stack stack(double slope) const {
        Stack stack{slope};
        const double count = to_double(stretches_.size());
        for (int place = -compared_; place <= compared_; ++place) {
            double sum = 0;
            double squares = 0;
            for (const Stretch& stretch : stretches_) {
                const double value =
                    stretch.at(kept_ + place + (slope - track_.slope) * (stretch.row - pivot_) / step_);
                sum += value;
                squares += value * value;
            }
            stack.mean.push_back(sum / count);
            stack.sharpness += (sum * sum - squares) / (count - 1);
            stack.variance += (squares - sum * sum / count) / (count - 1) / (2 * compared_ + 1);
        }
        return stack;
    }

private:
    struct Stretch {
        double row;
        std::vector<double> logs; // [step], with the track in the middle

        // By a cubic, since a straight line would blur the profile more at some slopes than at others.
        [[nodiscard]] double at(double place) const {
            if (place < 1 || place + 2 >= to_double(logs.size()))
                return 0;
            const auto i = static_cast<std::size_t>(place);
            const double t = place - to_double(i);
            return logs[i] + t * (logs[i + 1] - logs[i]) -
                   t * (1 - t) / 2 *
                       ((1 - t) * (logs[i - 1] - 2 * logs[i] + logs[i + 1]) +
                        t * (logs[i] - 2 * logs[i + 1] + logs[i + 2]));
        }
    };

    Track track_;
    double pivot_;
    double step_;
    int compared_; // steps to each side
    int kept_;
    std::vector<Stretch> stretches_;
};

// The middle of the time that the track spends on the signal.
double brightest_row(const Cutout& cutout, Track track, double width) {
    double sum = 0;
    double moment = 0;
    for (std::size_t row = 0; row < cutout.rows(); ++row) {
        const double excess = std::max(cutout.at(row, track.at(to_double(row)), width).excess, 0.0);
        sum += excess;
        moment += excess * to_double(row);
    }
    return sum > 0 ? moment / sum : 0;
}

} // namespace

std::optional<Track> align_profile(const TrackPlan& plan, const Cutout& cutout, Track track, double width,
                                   double extent) {
    const double rows = to_double(cutout.rows());
    const double pivot = brightest_row(cutout, track, width);
    const double step = step_for(plan, extent);
    const Profiles profiles(plan, cutout, track, pivot, step, extent + 2 * step);
    if (profiles.stretches() < 2)
        return std::nullopt;

    const Profiles::Stack given = profiles.stack(track.slope);
    const Profiles::Stack still = profiles.stack(0);
    Profiles::Stack best = given.sharpness > still.sharpness ? given : still;
    for (int halvings = 0; halvings < 8; ++halvings)
        for (const double side : {-1, 1, -1, 1}) {
            const double slope = best.slope + side * std::ldexp(extent, -halvings) / rows;
            if (Profiles::Stack next = profiles.stack(slope);
                next.sharpness > best.sharpness &&
                std::abs(slope) <= std::max(1.05 * plan.max_slope, std::abs(track.slope)))
                best = std::move(next);
        }
    const auto is_as_sharp = [&](const Profiles::Stack& other) {
        return best.sharpness - other.sharpness < significant_change * best.variance;
    };
    // The broader a signal, the more it lifts the level, unevenly. That moves its edges by up to a step.
    const double unsure = std::min(extent * extent / (4800 * to_double(plan.bin_columns)), step);
    const bool is_still = is_as_sharp(still) || std::abs(best.slope) * rows < unsure;
    if (!is_still && is_as_sharp(given))
        return std::nullopt;
    const Profiles::Stack& chosen = is_still ? still : best;
    const auto [low, high] = half_peak_places(chosen.mean);
    return Track{profiles.column_of((low + high) / 2) - chosen.slope * pivot, chosen.slope};
}

double profile_width(const TrackPlan& plan, const Cutout& cutout, Track track, double extent) {
    const double step = step_for(plan, extent);
    const auto half = static_cast<int>(extent / step) + 1;
    std::vector<double> excess;
    for (int place = -half; place <= half; ++place) {
        PowerSum sum;
        for (std::size_t row = 0; row < cutout.rows(); ++row)
            sum += across(plan, cutout, row, track.at(to_double(row)) + place * step, step);
        excess.push_back(sum.ratio() - 1);
    }
    const auto [low, high] = half_peak_places(excess);
    // A boxcar of width w has the variance of a Gaussian that is 0.68 w wide.
    const double smear = plan.stored() ? 0.68 * track.slope : 0;
    return std::sqrt(
        std::max(std::pow((high - low) * step, 2) - smear * smear, std::pow(to_double(plan.bin_columns), 2)));
}

} // namespace ozma::drift
