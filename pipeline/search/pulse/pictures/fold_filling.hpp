// Folding a recording's samples into cubes.
#pragma once

#include "pipeline/search/pulse/pictures/fold_cube.hpp"

namespace ozma::pictures {

/// Stored spectra are read once for all the cubes.
void fold_spectra(const PulseRun& pulse_run, std::span<FoldCube> cubes);
/// What that reading takes, and what each cube adds to it. Neither counts the cubes' own memory.
Effort effort_of_reading(const PulseRun& pulse_run);
Effort effort_of_adding(const PulseRun& pulse_run, const FoldGrid& grid);

/// Voltages are dedispersed coherently, so each cube needs a reading of its own.
void fold_voltages(const PulseRun& pulse_run, FoldCube& cube);
Effort effort_of_voltage_fold(const PulseRun& pulse_run, const FoldGrid& grid);

} // namespace ozma::pictures
