// The strip is first summed over the signal's width, at steps of half a cell from the predicted curve. That grid is
// then searched twice: along straight paths within the prediction's uncertainty, and along straight and bent paths in a
// wider corridor, for a signal that wanders.
//
//     time  |    \    : :  /   |     : :  the uncertainty
//       |   |      \  : : (    |     \    a crosser: it has power away from the path, so its cells are left out
//       v   |        \: :  \   |     (    a wanderer: it stays in the corridor
//           |         :\:   )  |
//
// Each best path's chance allows for all the paths that were tried.
#include "pipeline/cadence/track_power.hpp"

#include "pipeline/core/statistics.hpp"

#include <numeric>

namespace ozma::cadence {
namespace {

constexpr int steps_per_cell = 2;
constexpr float missing = std::numeric_limits<float>::quiet_NaN();
constexpr float no_cap = std::numeric_limits<float>::infinity();
// Where a path must have power for much of its length, no row counts for more than this many deviations.
constexpr float row_cap = 3;

using Path = std::vector<int>; // [row]: steps from the predicted curve

int steps_in(double cells) {
    return static_cast<int>(std::lround(cells * steps_per_cell));
}

struct PathSum {
    double sum = 0;
    double rows = 0;

    void add(float value, float cap) {
        if (!std::isnan(value)) {
            sum += std::min(value, cap);
            ++rows;
        }
    }
    [[nodiscard]] double snr() const { return rows > 0 ? sum / std::sqrt(rows) : 0; }
};

// The sum of `width` values around `place`, with a variance of 1.
float boxed(const Strip& strip, std::span<const float> values, double place, double width) {
    const double low = place + 0.5 - width / 2; // value i covers from i to i + 1
    const double high = low + width;
    if (low < 0 || high > to_double(values.size()))
        return missing;
    double sum = 0;
    double weights = 0;
    double squares = 0;
    for (auto i = static_cast<std::size_t>(low); to_double(i) < high; ++i)
        if (!std::isnan(values[i])) {
            const double weight = std::min(high, to_double(i + 1)) - std::max(low, to_double(i));
            sum += weight * values[i];
            weights += weight;
            squares += weight * weight;
        }
    return 2 * weights < width
               ? missing
               : static_cast<float>(sum / std::sqrt(std::min(squares * strip.correlation, weights * weights)));
}

class PowerGrid {
public:
    PowerGrid(const Strip& strip, const Expectation& expected)
        : half_(steps_in(expected.half_cells())),
          gamma_shape_(strip.gamma_shape * std::max(expected.cell_hz / strip.column_hz / strip.correlation, 1.0)) {
        const double duration_s = expected.time_s.high - expected.time_s.low;
        row_share_ = strip.row_s / duration_s;
        for (const Strip::Row& row : strip.rows) {
            const double share = shares_.emplace_back((row.time_s - expected.time_s.low) / duration_s);
            // A straight track that is fitted to a parabola leaves this.
            const double bow_hz =
                expected.bend_hz_per_s2 / 2 * duration_s * duration_s * (std::pow(share - 0.5, 2) - 1.0 / 12);
            for (int step = -half_; step <= half_; ++step)
                values_.push_back(
                    boxed(strip, row.values,
                          row.line_column + (bow_hz + step * expected.cell_hz / steps_per_cell) / strip.column_hz,
                          expected.cell_hz / strip.column_hz));
        }
    }

    [[nodiscard]] std::size_t rows() const { return shares_.size(); }
    /// The row's middle, as a fraction of the scan.
    [[nodiscard]] double share(std::size_t row) const { return shares_[row]; }
    [[nodiscard]] float at(std::size_t row, int step) const {
        return std::abs(step) <= half_ ? values_[index(row, step)] : missing;
    }
    [[nodiscard]] int step_of(Offsets line, std::size_t row) const {
        return steps_in(line.first + (line.last - line.first) * shares_[row]);
    }
    [[nodiscard]] Path path_of(Offsets line) const {
        Path path(rows());
        for (std::size_t row = 0; row < rows(); ++row)
            path[row] = step_of(line, row);
        return path;
    }
    [[nodiscard]] PathSum along(const Path& path, float cap = no_cap) const {
        PathSum sum;
        for (std::size_t row = 0; row < rows(); ++row)
            sum.add(at(row, path[row]), cap);
        return sum;
    }
    /// Of the best among so many independent paths.
    [[nodiscard]] double log_chance(const PathSum& sum, double trials) const {
        const double shape = gamma_shape_ * sum.rows;
        return sum.snr() > 0
                   ? std::min(log_sum_chance(shape, shape + sum.snr() * std::sqrt(shape)) + std::log(trials), 0.0)
                   : 0;
    }

    void leave_out(Offsets line, double half_cells) {
        const double reach = half_cells + std::abs(line.last - line.first) * row_share_ / 2;
        for (std::size_t row = 0; row < rows(); ++row) {
            const double middle = std::lerp(line.first, line.last, shares_[row]);
            const auto within = [&](double cells) {
                return std::clamp(cells * steps_per_cell, -half_ - 1.0, half_ + 1.0);
            };
            for (auto step = static_cast<int>(std::ceil(within(middle - reach))); step <= within(middle + reach);
                 ++step)
                if (std::abs(step) <= half_)
                    values_[index(row, step)] = missing;
        }
    }

    /// Leaves out each row's stretches of 7 cells or more that are evenly bright, as a fast crosser leaves them.
    void leave_out_broad() {
        constexpr int broad = 7 * steps_per_cell;
        constexpr float most_contrast = 8;
        for (std::size_t row = 0; row < rows(); ++row)
            for (int first = -half_, end = first; first <= half_; first = ++end) {
                std::vector<float> lit;
                for (; at(row, end) > 1; ++end)
                    lit.push_back(at(row, end));
                if (lit.size() < broad)
                    continue;
                const float highest = std::ranges::max(lit);
                if (value_at_rank(lit, lit.size() - broad) * most_contrast > highest)
                    for (int step = std::max(first - steps_per_cell, -half_);
                         step < std::min(end + steps_per_cell, half_ + 1); ++step)
                        values_[index(row, step)] = missing;
            }
    }

private:
    [[nodiscard]] std::size_t index(std::size_t row, int step) const {
        return row * static_cast<std::size_t>(2 * half_ + 1) + static_cast<std::size_t>(step + half_);
    }

    int half_;
    double gamma_shape_; // of one value
    double row_share_ = 0;
    std::vector<double> shares_;
    std::vector<float> values_; // [row][step]
};

// Straight paths whose middle and tilt are within so many steps.
struct StraightPaths {
    int middle;
    int tilt;

    // Neighbouring paths share most of their noise.
    [[nodiscard]] double trials() const { return (2 * middle + 1) * (tilt + 1); }

    [[nodiscard]] Path best(const PowerGrid& grid) const {
        Path found;
        double highest = -std::numeric_limits<double>::infinity();
        for (int place = -middle; place <= middle; ++place)
            for (int slant = -tilt; slant <= tilt; ++slant) {
                Path path = grid.path_of(
                    {to_double(place - slant) / steps_per_cell, to_double(place + slant) / steps_per_cell});
                if (const double snr = grid.along(path).snr(); snr > highest)
                    std::tie(highest, found) = std::pair(snr, std::move(path));
            }
        return found;
    }
};

// Paths of equal straight pieces that stay within `reach` steps, and move by at most `stride` in each piece.
struct BentPaths {
    std::size_t pieces;
    int reach;
    int stride;
    float cap = row_cap;

    [[nodiscard]] double trials() const { return (reach + 1) * std::pow(std::min(stride, reach) + 1, pieces); }

    // By the Viterbi algorithm.
    [[nodiscard]] Path best(const PowerGrid& grid) const {
        struct Way {
            double sum = -std::numeric_limits<double>::infinity();
            Path path{};
        };
        const auto places = static_cast<std::size_t>(2 * reach) + 1;
        std::vector<Way> ways(places, Way{0}); // by where they end
        for (std::size_t piece = 0; piece < pieces; ++piece) {
            const IndexRange rows{piece * grid.rows() / pieces, (piece + 1) * grid.rows() / pieces};
            const auto step_at = [&](std::size_t from, std::size_t to, std::size_t row) {
                const double done = (to_double(row - rows.first) + 0.5) / to_double(rows.size());
                return static_cast<int>(std::lround(to_double(from) + (to_double(to) - to_double(from)) * done)) -
                       reach;
            };
            std::vector<Way> longer(places);
            const auto most = static_cast<std::size_t>(stride);
            for (std::size_t to = 0; to < places; ++to) {
                std::size_t origin = to;
                for (std::size_t from = to - std::min(to, most); from < std::min(to + most + 1, places); ++from) {
                    PathSum sum{ways[from].sum};
                    for (std::size_t row = rows.first; row < rows.end; ++row)
                        sum.add(grid.at(row, step_at(from, to, row)), cap);
                    if (sum.sum > longer[to].sum)
                        std::tie(longer[to].sum, origin) = std::pair(sum.sum, from);
                }
                longer[to].path = ways[origin].path;
                for (std::size_t row = rows.first; row < rows.end; ++row)
                    longer[to].path.push_back(step_at(origin, to, row));
            }
            ways = std::move(longer);
        }
        return std::ranges::max_element(ways, {}, &Way::sum)->path;
    }
};

double median_along(const PowerGrid& grid, const Path& path) {
    std::vector<float> values;
    for (std::size_t row = 0; row < grid.rows(); ++row)
        if (const float value = grid.at(row, path[row]); !std::isnan(value))
            values.push_back(value);
    return values.empty() ? 0 : median(values);
}

// What a straight line holds in the rows where it is clear of a path.
struct Aside {
    PathSum capped;
    PathSum whole;

    Aside(const PowerGrid& grid, Offsets line, const Path& path) {
        constexpr int clear_steps = 2 * steps_per_cell;
        for (std::size_t row = 0; row < grid.rows(); ++row)
            if (const int step = grid.step_of(line, row); std::abs(step - path[row]) > clear_steps) {
                capped.add(grid.at(row, step), row_cap);
                whole.add(grid.at(row, step), no_cap);
            }
    }

    // Noise reaches this on one of all the lines through a path in about one strip of 200.
    [[nodiscard]] bool is_signal() const { return capped.snr() > 4.5; }
};

// Finds the strongest straight signal that meets the path and goes on away from it, and leaves its cells out.
bool leave_out_crosser(PowerGrid& grid, const Path& path) {
    constexpr double least_share = 0.3;  // of the path's own power, which the skirt of a signal on it does not have
    constexpr double slowest_cells = 5;  // over the whole scan
    constexpr double fastest_cells = 10; // in a row
    constexpr double rates_ratio = 1.15;
    const double usual = median_along(grid, path);
    const auto rates =
        static_cast<int>(std::log(fastest_cells * to_double(grid.rows()) / slowest_cells) / std::log(rates_ratio));
    std::optional<Offsets> found;
    double highest = 0;
    for (std::size_t half_row = 0; half_row + 1 < 2 * grid.rows(); ++half_row) {
        const auto [before, after] = std::pair(half_row / 2, (half_row + 1) / 2);
        const double when = (grid.share(before) + grid.share(after)) / 2;
        const double where = to_double(path[before] + path[after]) / (2 * steps_per_cell);
        for (int rate = 0; rate <= rates; ++rate)
            for (const double sign : {-1, 1}) {
                const double cells = sign * slowest_cells * std::pow(rates_ratio, rate);
                const Offsets line{where - cells * when, where + cells * (1 - when)};
                if (const Aside aside(grid, line, path); aside.is_signal() && aside.whole.snr() > highest &&
                                                         aside.whole.sum > least_share * usual * aside.whole.rows)
                    std::tie(highest, found) = std::pair(aside.whole.snr(), line);
            }
    }
    if (found)
        grid.leave_out(*found, reach_of_power(highest));
    return found.has_value();
}

// The best of some paths, once the signals that only cross it are left out of the grid.
template <typename Paths>
Path best_without_crossers(PowerGrid& grid, const Paths& paths) {
    constexpr int most_crossers = 6;
    Path path = paths.best(grid);
    for (int round = 0; round < most_crossers && leave_out_crosser(grid, path); ++round)
        path = paths.best(grid);
    return path;
}

PowerGrid without(PowerGrid grid, std::span<const Neighbour> neighbours, bool only_unrelated) {
    grid.leave_out_broad();
    for (const Neighbour& neighbour : neighbours)
        if ((neighbour.is_unrelated || !only_unrelated) &&
            (!neighbour.is_unsteady || Aside(grid, neighbour.offsets, grid.path_of({})).is_signal()))
            grid.leave_out(neighbour.offsets, neighbour.half_cells);
    return grid;
}

// The straight line that fits a path best.
Offsets fitted(const PowerGrid& grid, const Path& path) {
    const double mean = std::reduce(path.begin(), path.end(), 0.0) / to_double(path.size());
    double products = 0;
    double squares = 0;
    for (std::size_t row = 0; row < path.size(); ++row) {
        products += (grid.share(row) - 0.5) * (path[row] - mean);
        squares += std::pow(grid.share(row) - 0.5, 2);
    }
    const double tilt = squares > 0 ? products / squares / 2 : 0;
    return {(mean - tilt) / steps_per_cell, (mean + tilt) / steps_per_cell};
}

std::optional<Wanderer> wanderer_in(PowerGrid grid, double reach_cells) {
    constexpr double chance = 3e-5; // for each of the two kinds of path
    constexpr double stride_cells = 6;
    const int reach = steps_in(reach_cells);
    std::optional<Wanderer> found;
    for (BentPaths paths : {BentPaths{1, reach, 2 * reach}, BentPaths{4, reach, steps_in(stride_cells)}}) {
        const auto is_significant = [&](const Path& path) {
            return grid.log_chance(grid.along(path, row_cap), paths.trials()) < std::log(chance);
        };
        if (!is_significant(paths.best(grid)) || !is_significant(best_without_crossers(grid, paths)))
            continue;
        paths.cap = no_cap;
        const Path path = paths.best(grid);
        const Offsets line = fitted(grid, path);
        // A straight signal that passes through is no wanderer, though a bent path could follow a part of it.
        if (line.is_passing(reach_cells - 1))
            return found;
        found = Wanderer{std::max(grid.along(path).snr(), found ? found->snr : 0),
                         found ? found->is_on_one_side : line.is_on_one_side()};
    }
    return found;
}

} // namespace

bool Offsets::is_passing(double reach) const {
    constexpr double well_aside_cells = 3;
    const auto [low, high] = std::minmax(first, last);
    return (low < -well_aside_cells && high > well_aside_cells) || low < -reach || high > reach;
}

// With no window, a signal leaves 0.05 / d^2 of its power d bins away, on average.
double reach_of_power(double snr) {
    return 1.5 + std::sqrt(0.05 * std::max(snr, 0.0));
}

std::optional<TrackPower> measure_track(const Strip& strip, const Expectation& expected) {
    constexpr double notable_chance = 0.01;
    if (strip.rows.empty())
        return std::nullopt;
    const PowerGrid whole(strip, expected);
    PowerGrid grid = without(whole, expected.neighbours, false);
    const StraightPaths exact{1, 0};
    const StraightPaths uncertain{std::max(steps_in(expected.middle_cells), 1), steps_in(expected.tilt_cells)};
    const PathSum best = grid.along(best_without_crossers(grid, uncertain));
    const PathSum predicted = grid.along(grid.path_of({}));
    if (4 * predicted.rows < to_double(grid.rows()))
        return std::nullopt;

    // A prediction is mostly far better than its uncertainty, so half of the chance goes to the few paths nearest to
    // it.
    TrackPower power{.log_chance = std::min(grid.log_chance(grid.along(exact.best(grid)), 2 * exact.trials()),
                                            grid.log_chance(best, 2 * uncertain.trials()))};
    power.snr = power.log_chance < std::log(notable_chance) ? best.snr() : predicted.snr();
    power.wanderer = wanderer_in(without(whole, expected.neighbours, true), expected.wander_reach());
    return power;
}

} // namespace ozma::cadence
