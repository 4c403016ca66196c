// Nearby DMs, periods and accelerations are tried as PRESTO's prepfold does: by rotating the profiles of the strips, or
// of the parts, before they are added.
#include "pipeline/search/pulse/pictures/fold_panels.hpp"

#include "pipeline/search/pulse/pictures/fold_cleaning.hpp"

#include <fmt/core.h>

namespace ozma::pictures {
namespace {

// The best S/N of the boxcars up to half a turn wide, each against the rest of the turn.
double best_boxcar_snr(std::span<const Cell> profile, std::size_t min_width) {
    std::vector<Cell> before(2 * profile.size() + 1); // sums of the cells before each, over two turns
    for (std::size_t i = 0; i + 1 < before.size(); ++i) {
        before[i + 1] = before[i];
        before[i + 1] += profile[i % profile.size()];
    }
    const Cell all = before[profile.size()];
    double best = 0;
    for (std::size_t width = min_width; 2 * width <= profile.size(); width += 1 + width / 4)
        for (std::size_t first = 0; first < profile.size(); ++first) {
            const double count = before[first + width].count - before[first].count;
            const double excess = before[first + width].sum - before[first].sum - count * all.mean();
            if (const double variance = count * (1 - count / all.count); excess > 0 && variance > 1e-6 * all.count)
                best = std::max(best, excess / std::sqrt(variance));
        }
    return best;
}

// A parameter of the fold.
struct Parameter {
    std::string title;
    std::string label;
    std::string unit;
    double value = 0;
    std::function<double(double)> turns_at; // how much later the pulse comes at a row's y, if the value is 1 higher
};

// The curve reaches as far as it takes to smear the pulse over several times its width. Its guide marks the value.
Panel snr_curve(const Canvas& rows, const FoldGrid& grid, const Parameter& parameter) {
    constexpr std::size_t half_trials = 40;
    const double reach_turns = std::min(8 * std::max(grid.width_turns, grid.phase.step), 3.0);
    std::vector<double> turns;
    for (std::size_t index = 0; index < rows.y.cells; ++index)
        turns.push_back(parameter.turns_at(rows.y.middle(index)));
    const auto [least, most] = std::ranges::minmax(turns);
    const Scale offsets =
        Scale::around_zero(parameter.label, parameter.unit, reach_turns / (most - least) / half_trials, half_trials);
    Panel panel{parameter.title, offsets, {}, "S/N", {}};
    panel.x.first += parameter.value;
    for (std::size_t trial = 0; trial < offsets.cells; ++trial) {
        std::vector<Cell> profile(rows.x.cells);
        for (std::size_t index = 0; index < rows.y.cells; ++index) {
            const double later = offsets.middle(trial) * (turns[index] - (least + most) / 2);
            std::size_t from = grid.column_of(std::llround(later / grid.phase.step));
            for (Cell& cell : profile) {
                cell += rows.row(index)[from];
                from = from + 1 == profile.size() ? 0 : from + 1;
            }
        }
        panel.values.push_back(static_cast<float>(best_boxcar_snr(profile, (grid.sample_bins + 1) / 2)));
    }
    panel.guide = {{parameter.value, 0}, {parameter.value, std::ranges::max(panel.values)}};
    return panel;
}

// Adds up the rows to at most `most_rows`, and the columns `together` at a time. Where a sample spans several bins, it
// fell into only one of them, so each bin is shown with those around it.
Panel shown(const Canvas& rows, const FoldGrid& grid, std::size_t most_rows, std::size_t together, std::string title) {
    Canvas grouped = rows.with_rows(most_rows).transposed().with_rows(rows.x.cells / together).transposed();
    grouped.level_rows();
    Canvas spread(grouped.x, grouped.y);
    const std::size_t bins = grouped.x.cells;
    for (std::size_t index = 0; index < grouped.y.cells; ++index)
        for (std::size_t column = 0; column < bins; ++column)
            for (std::size_t near = 0; near < grid.sample_bins; ++near)
                spread.row(index)[column] += grouped.row(index)[(column + near + bins - grid.sample_bins / 2) % bins];
    return spread.snrs(std::move(title));
}

std::string caption_of(const Candidate& periodic, const FoldGrid& grid, bool is_red) {
    std::string motion;
    if (periodic.accel_m_s2)
        motion += fmt::format(", acceleration {:.6g} m/s²", *periodic.accel_m_s2);
    if (periodic.jerk_m_s3)
        motion += fmt::format(", jerk {:.4g} m/s³", *periodic.jerk_m_s3);
    return fmt::format("Folded at {:.10g} s{} and DM {:.6g}{}. Bursts are clipped, and noisy data have less "
                       "weight.{}",
                       grid.period_s, motion, grid.dm, grid.sample_bins > 1 ? ", and smoothed over a sample" : "",
                       is_red ? " A slow baseline, fitted beside the pulse, is subtracted." : "");
}

} // namespace

Picture fold_picture(const PulseRun& pulse_run, const Candidate& periodic, FoldCube& cube) {
    constexpr std::size_t min_strips = 16;
    constexpr double bright_snr = 15; // from which the profile shows every bin
    const FoldGrid& grid = cube.grid;
    const double period_s = grid.period_s;
    Picture picture{.caption = caption_of(periodic, grid, clean(cube)), .panels = {}};
    Canvas by_time = cube.by_time();
    Canvas by_frequency = cube.by_frequency();
    by_time.level_rows();
    by_frequency.level_rows();
    const double snr = periodic.snr.value_or(0);
    const std::size_t rows = rows_for(snr, std::max({grid.parts.cells, grid.strips.cells, min_strips}));
    std::vector<Panel>& panels = picture.panels;
    panels.push_back(shown(by_time, grid, 1, snr < bright_snr ? grid.image_bins : 1, "Folded profile"));
    if (grid.parts.cells > 1)
        panels.push_back(shown(by_time, grid, rows, grid.image_bins, "Phase and time"));
    if (grid.strips.cells > 1) {
        panels.push_back(shown(by_frequency, grid, std::max(rows, min_strips), grid.image_bins, "Phase and frequency"));
        if (pulse_run.band.sweep > 0)
            panels.push_back(snr_curve(by_frequency, grid, {"S/N and DM", "DM", "pc/cm³", grid.dm, [&](double hz) {
                                                                return pulse_run.delay_from_top_s(1, hz) / period_s;
                                                            }}));
    }
    if (grid.parts.cells > 1)
        panels.push_back(snr_curve(by_time, grid,
                                   {"S/N and period", fmt::format("Period from {:.10g} s", period_s), "s", 0,
                                    [&](double time_s) { return (time_s - grid.middle_s) / period_s / period_s; }}));
    if (grid.parts.cells > 2 && periodic.accel_m_s2)
        panels.push_back(snr_curve(
            by_time, grid, {"S/N and acceleration", "Acceleration", "m/s²", *periodic.accel_m_s2, [&](double time_s) {
                                return std::pow(time_s - grid.middle_s, 2) / (2 * light_m_s * period_s);
                            }}));
    return picture;
}

} // namespace ozma::pictures
