// Folds voltages: each bin of their traces goes to the cube's bin that holds its middle.
#include "pipeline/search/pulse/pictures/fold_filling.hpp"

namespace ozma::pictures {
namespace {

// Without acceleration, the trial's bins are the cube's.
Trial trial_of(const PulseRun& pulse_run, const FoldGrid& grid) {
    const double bin_s = grid.period_s * grid.phase.step;
    return {grid.dm,
            {pulse_run.run.start_s, pulse_run.run.start_s + pulse_run.duration_s()},
            grid.middle_s - grid.place_at(grid.middle_s) * bin_s,
            bin_s,
            grid.strips,
            grid.channel_parts};
}

} // namespace

Effort effort_of_voltage_fold(const PulseRun& pulse_run, const FoldGrid& grid) {
    return effort_of(pulse_run, trial_of(pulse_run, grid));
}

void fold_voltages(const PulseRun& pulse_run, FoldCube& cube) {
    const FoldGrid& grid = cube.grid;
    const Trial trial = trial_of(pulse_run, grid);
    trace(pulse_run, trial, [&](const Trace& found) {
        const double first_s = trial.origin_s + (to_double(found.first_bin) + 0.5) * trial.bin_s;
        std::int64_t turn_start = 0; // the first bin of the turn that `row` is for
        std::span<Cell> row;
        for (std::size_t i = 0; i < found.bins.size(); ++i) {
            const std::int64_t bin = grid.bin_at(first_s + to_double(i) * trial.bin_s);
            if (static_cast<std::size_t>(bin - turn_start) >= row.size()) {
                turn_start = bin - static_cast<std::int64_t>(grid.column_of(bin));
                row = cube.strips[found.strip].row(grid.part_of(bin));
            }
            row[static_cast<std::size_t>(bin - turn_start)] += found.bins[i];
        }
    });
}

} // namespace ozma::pictures
