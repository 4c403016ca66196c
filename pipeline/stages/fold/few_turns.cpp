#include "pipeline/stages/fold/few_turns.hpp"

#include "pipeline/core/number.hpp"
#include "pipeline/stages/dm_plan/series_noise.hpp"

#include <array>

namespace ozma::dispersed {
namespace {

constexpr std::size_t turn_cells = 16;
constexpr double most_of_few_turns = 16;

// Fisher's F of the increments from cell to cell, grouped by their phase. `sums` are the series' running sums.
double variance_ratio(std::span<const double> sums, double period) {
    const auto sum_before = [&](std::size_t cell) {
        const double place = to_double(cell) * period / turn_cells;
        const auto bin = static_cast<std::size_t>(place);
        return std::lerp(sums[bin], sums[bin + 1], place - to_double(bin));
    };
    const std::size_t increments = static_cast<std::size_t>(to_double(sums.size() - 2) * turn_cells / period) - 1;
    std::array<double, turn_cells> totals{};
    double total = 0;
    double squares = 0;
    for (std::size_t i = 0; i < increments; ++i) {
        const double increment = sum_before(i + 2) - 2 * sum_before(i + 1) + sum_before(i);
        totals.at(i % turn_cells) += increment;
        total += increment;
        squares += increment * increment;
    }
    double repeating = 0;
    for (std::size_t phase = 0; phase < turn_cells; ++phase)
        repeating += std::pow(totals.at(phase), 2) / to_double((increments - 1 - phase) / turn_cells + 1);
    const double between = (repeating - total * total / to_double(increments)) / (turn_cells - 1);
    return between / std::max((squares - repeating) / to_double(increments - turn_cells), 1e-12 * squares + 1e-30);
}

} // namespace

std::optional<PulseTrain> train_of_few_turns(std::span<const float> series, double longest_period) {
    constexpr double step_turns = 1.0 / 64;
    const double shortest_period = std::max(to_double(series.size()) / most_of_few_turns, 2.0 * turn_cells);
    if (shortest_period > longest_period)
        return std::nullopt;
    const std::size_t factor = std::max<std::size_t>(static_cast<std::size_t>(shortest_period) / (8 * turn_cells), 1);
    const std::vector<double> sums = running_sums(downsampled(series, factor));
    const double fewest_turns = to_double(series.size()) / longest_period;
    std::optional<PulseTrain> best;
    for (std::size_t step = 0;
         to_double(step) * step_turns <= to_double(series.size()) / shortest_period - fewest_turns; ++step) {
        const double turns = fewest_turns + to_double(step) * step_turns;
        const double own = to_double(series.size()) / turns;
        const double ratio = variance_ratio(sums, own / to_double(factor));
        // F exceeds this with a chance under 4e-7, from 4 turns to 16.
        const double least_ratio = 3.5 + 13 / (turns - 1);
        if (const double snr = std::sqrt((turn_cells - 1) * ratio); ratio > least_ratio && (!best || snr > best->snr))
            best = {.period = own, .width = 2 * own / turn_cells, .snr = snr};
    }
    return best;
}

double period_of_best_repeats(std::span<const float> series, double period, double width) {
    constexpr int rounds = 8;
    constexpr int steps = 3;
    const double turns = to_double(series.size()) / period;
    if (turns > most_of_few_turns || turns < 3 || period < 2 * turn_cells || width < period / turn_cells)
        return period;
    const std::vector<double> sums = running_sums(series);
    const double given_ratio = variance_ratio(sums, period);
    double best = period;
    double best_ratio = given_ratio;
    double reach = width / turns / 2;
    for (int round = 0; round < rounds; ++round, reach /= steps) {
        const double middle = best;
        for (int step = -steps; step <= steps; ++step) {
            const double other = middle + reach * step / steps;
            if (const double ratio = variance_ratio(sums, other); ratio > best_ratio) {
                best = other;
                best_ratio = ratio;
            }
        }
    }
    return best_ratio > 1.5 * given_ratio ? best : period;
}

} // namespace ozma::dispersed
