#include "pipeline/stages/fourier/bright_source.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/core/statistics.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"
#include "pipeline/stages/fold/profile.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace ozma::dispersed {
namespace {

constexpr std::size_t most_parts = 128;           // of the run, between the knots of the brightness and the wander
constexpr std::size_t run_cells = 8 * most_parts; // in which the sums for those are taken

// Which of so many equal pieces x lies in, and how far through it.
std::pair<std::size_t, double> piece_at(double x, std::size_t pieces) {
    const double place = x * static_cast<double>(static_cast<std::int64_t>(pieces));
    const auto piece = std::min(static_cast<std::int64_t>(place), static_cast<std::int64_t>(pieces) - 1);
    return {static_cast<std::size_t>(piece), place - static_cast<double>(piece)};
}

// The sums that fit some values as a multiple of a shape.
struct Match {
    double product = 0; // of the shape and the values
    double energy = 0;  // of the shape
};

// The least-squares spline by which a shape must be multiplied to give some values.
class SplineFit {
public:
    explicit SplineFit(std::size_t pieces) : rows_(pieces + 1) {}

    void add(double x, Match match) {
        const auto [piece, along] = piece_at(x, rows_.size() - 1);
        rows_[piece].own += (1 - along) * (1 - along) * match.energy;
        rows_[piece].next += (1 - along) * along * match.energy;
        rows_[piece].product += (1 - along) * match.product;
        rows_[piece + 1].own += along * along * match.energy;
        rows_[piece + 1].product += along * match.product;
    }

    // Also returns by how much the spline lowers the sum of squares. The equations are tridiagonal. A slight ridge
    // holds the knots that no value comes near.
    [[nodiscard]] std::pair<LinearSpline, double> solve() const {
        const double ridge = 1e-7 * std::ranges::max_element(rows_, {}, &Row::own)->own + 1e-30;
        std::vector<Row> rows = rows_;
        rows.front().own += ridge;
        for (std::size_t i = 1; i < rows.size(); ++i) {
            const double factor = rows[i - 1].next / rows[i - 1].own;
            rows[i].own += ridge - factor * rows[i - 1].next;
            rows[i].product -= factor * rows[i - 1].product;
        }
        LinearSpline spline{std::vector<double>(rows.size())};
        double gain = 0;
        double later = 0;
        for (std::size_t i = rows.size(); i-- > 0;) {
            later = spline.knots[i] = (rows[i].product - rows[i].next * later) / rows[i].own;
            gain += later * rows_[i].product;
        }
        return {spline, gain};
    }

private:
    struct Row {
        double own = 0;
        double next = 0;
        double product = 0;
    };

    std::vector<Row> rows_;
};

// Twice the variance of the fast noise, or 1 if that is less. It is 1 unless a source made most of the scatter that the
// series was scaled by.
double noise_in(std::span<const float> series) {
    std::vector<float> steps;
    for (std::size_t i = 1; i < series.size(); i += 1 + series.size() / 1024)
        if (series[i] != series[i - 1])
            steps.push_back(std::abs(series[i] - series[i - 1]));
    return steps.empty() ? 1 : std::min(std::pow(median(steps) / median_distance_sigmas, 2), 1.0);
}

double middle_of(std::size_t cell) {
    return (to_double(cell) + 0.5) / run_cells;
}

// Adds the change that the cells call for, if any. Each knot must gain several times what noise gives it, and all
// together more than a faint source could. Beyond `harmless_parts`, knots take much of other sources with them, and so
// must gain far more. A part has one turn at least.
void add_change(LinearSpline& spline, std::span<const Match> cells, double harmless_parts, double turns) {
    constexpr double faint_gain = 500;
    double best_gain = 0;
    LinearSpline best;
    for (std::size_t parts = 1; parts <= most_parts && to_double(parts) <= turns; parts *= 2) {
        SplineFit fit(parts);
        for (std::size_t cell = 0; cell < cells.size(); ++cell)
            fit.add(middle_of(cell), cells[cell]);
        auto [change, gain] = fit.solve();
        if (parts >= spline.knots.size()) // the knots that it has already cost nothing
            gain -= faint_gain + to_double(parts) * (to_double(parts) <= harmless_parts ? 4 : 20);
        if (gain > best_gain)
            std::tie(best, best_gain) = std::pair(std::move(change), gain);
    }
    std::vector<double> knots(std::max(spline.knots.size(), best.knots.size()));
    for (std::size_t i = 0; i < knots.size(); ++i) {
        const double x = to_double(i) / to_double(knots.size() - 1);
        knots[i] = spline.at(x) + best.at(x);
    }
    spline.knots = std::move(knots);
}

// The multiple of a spin whose turns best explain the shifts in the cells. They are taken out of the cells.
double take_step(const Spin& unit, std::span<Match> shifts) {
    Match all;
    for (std::size_t cell = 0; cell < shifts.size(); ++cell) {
        const double turns = unit.turns_at(middle_of(cell) - 0.5);
        all.product += turns * shifts[cell].product;
        all.energy += turns * turns * shifts[cell].energy;
    }
    const double step = all.energy > 0 ? all.product / all.energy : 0;
    for (std::size_t cell = 0; cell < shifts.size(); ++cell)
        shifts[cell].product -= step * unit.turns_at(middle_of(cell) - 0.5) * shifts[cell].energy;
    return step;
}

} // namespace

double LinearSpline::at(double x) const {
    const auto [piece, along] = piece_at(x, knots.size() - 1);
    return knots[piece] + along * (knots[piece + 1] - knots[piece]);
}

double LinearSpline::slope_at(double x) const {
    const std::size_t piece = piece_at(x, knots.size() - 1).first;
    return (knots[piece + 1] - knots[piece]) * to_double(knots.size() - 1);
}

// `visit` takes a bin's index, its place in the run, its phase and the brightness there.
template <typename Visit>
void BrightSource::for_each_bin(const RunSeries& series, Visit visit) const {
    for (std::size_t bin = 0; bin < series.values.size(); ++bin) {
        const double along = (static_cast<double>(static_cast<std::int64_t>(bin)) + 0.5) * series.step;
        const double turns = spin_.turns_at(along - 0.5) + wander_.at(along);
        visit(bin, along, turns - std::floor(turns), brightness_.at(along));
    }
}

BrightSource::BrightSource(const RunSeries& series, const Spin& near, double duty) : spin_(near), duty_(duty) {
    choose_phases(series);
    for (int step = 0; step < 3; ++step)
        improve(series, false);
    refit(series);
}

void BrightSource::refit(const RunSeries& series) {
    improve(series, true);
    choose_phases(series);
    for (int step = 0; step < 3; ++step)
        improve(series, true);
}

// The profile, without its mean, and what it takes off the sum of squares.
std::pair<LinearSpline, double> BrightSource::fold(const RunSeries& series, std::size_t phases) const {
    const double mean = std::reduce(series.values.begin(), series.values.end(), 0.0) / to_double(series.values.size());
    SplineFit fit(phases);
    for_each_bin(series, [&](std::size_t bin, double /*along*/, double phase, double brightness) {
        fit.add(phase, {brightness * (series.values[bin] - mean), brightness * brightness});
    });
    return fit.solve();
}

// Each knot also takes a little of the noise and of other sources. So the knots are doubled only until that gains
// little more than noise would. What is left then falls 16 times with the last doubling.
void BrightSource::choose_phases(const RunSeries& series) {
    const std::size_t most = std::clamp<std::size_t>(series.values.size() / 32, 4, 16384);
    const double noise = noise_in(series.values);
    phases_ = std::min(std::bit_ceil(whole_up(4 / duty_)), most);
    for (double gain = fold(series, phases_).second; 2 * phases_ <= most;) {
        const double earlier = std::exchange(gain, fold(series, phases_ *= 2).second);
        if (gain - earlier < noise * (to_double(phases_) + 100))
            break;
    }
}

void BrightSource::improve(const RunSeries& series, bool may_vary) {
    const LinearSpline profile = fold(series, phases_).first;
    std::vector<float> rest(series.values.size());
    for_each_bin(series, [&](std::size_t bin, double /*along*/, double phase, double brightness) {
        rest[bin] = series.values[bin] - static_cast<float>(brightness * profile.at(phase));
    });
    detrend(rest, rest.size(), baseline_bins(1 / (spin_.r * series.step)));
    std::vector<Match> shifts(run_cells);
    std::vector<Match> heights(run_cells);
    for_each_bin(series, [&](std::size_t bin, double along, double phase, double brightness) {
        const std::size_t cell = piece_at(along, run_cells).first;
        for (const auto& [match, shape] : {std::pair(&shifts[cell], brightness * profile.slope_at(phase)),
                                           std::pair(&heights[cell], profile.at(phase))}) {
            match->product += shape * rest[bin];
            match->energy += shape * shape;
        }
    });
    spin_.r += take_step({.r = 1}, shifts);
    spin_.z += take_step({.z = 1}, shifts);
    spin_.w += take_step({.w = 1}, shifts);
    if (!may_vary)
        return;
    // So many take a few percent of what lies among the harmonics, of which there are about 0.35 / duty.
    const double harmless_parts = 0.01 * spin_.r / std::min(duty_, 0.35);
    add_change(wander_, shifts, harmless_parts, spin_.r);
    add_change(brightness_, heights, harmless_parts, spin_.r);
}

void BrightSource::subtract_from(const RunSeries& series) const {
    const LinearSpline profile = fold(series, phases_).first;
    for_each_bin(series, [&](std::size_t bin, double /*along*/, double phase, double brightness) {
        series.values[bin] -= static_cast<float>(brightness * profile.at(phase));
    });
}

// One source's fold holds a little of the others, which a second round puts right.
void subtract_all(std::span<const BrightSource> sources, const RunSeries& series) {
    for (int round = 0; round < (sources.size() > 1 ? 2 : 1); ++round)
        for (const BrightSource& source : sources)
            source.subtract_from(series);
}

} // namespace ozma::dispersed
