// Made-up recordings in memory, one of each kind that a search can take.
#pragma once

#include "pipeline/input/filterbank/header.hpp"
#include "pipeline/input/recording.hpp"
#include "pipeline/simulate/simulation.hpp"

namespace ozma {

/// Each polarization has the same signals in noise of its own. With two, a sample must be whole bytes.
std::unique_ptr<Recording> simulated_voltages(Simulation simulation, std::size_t polarizations = 1);

/// Gives a value of stored spectra from a draw of unit normal noise, or NaN for a blank.
using SpectraModel = std::function<double(std::size_t spectrum, std::size_t channel, double noise)>;

/// Floats, or with 8 `bits` in the header, integers. The model's 0 is ten deviations above no power.
std::unique_ptr<Recording> simulated_spectra(const FilterbankHeader& header, const SpectraModel& model);

/// What a small SETI@home work unit has in <workunit_header>: 128 s at 1024 samples a second, in which the sky crosses
/// the beam in 14.2 s. Its FFT lengths are 32, 256, 2048 and 8192, and its chirp rates go to 0.1 Hz/s.
extern const std::string_view small_unit_header;

/// Noise and a tone, as a work unit with a header that is like that one.
std::unique_ptr<Recording> simulated_work_unit(std::string header);

} // namespace ozma
