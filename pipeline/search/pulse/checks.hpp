#pragma once

#include "pipeline/backend/checked_backend.hpp"
#include "pipeline/search/pulse/dedisperser.hpp"

namespace ozma::pulse {

/// Has the host repeat a device's work: all of it, or the first and then a sample of each kind, and whatever finds the
/// strongest pulses. Its calls throw MismatchError.
std::unique_ptr<Dedisperser> with_checks(std::unique_ptr<Dedisperser> device, const Plan& plan, const Forest& forest,
                                         Checks checks, std::size_t threads);

/// Runs the kernels for series on made-up spectra, against the host. Throws MismatchError.
void test_series_kernels(fft::Device& device);

/// Noise in which boxcars of all widths cross, for a test of the filters before a run.
Chunk made_up_voltages(const Plan& plan);

} // namespace ozma::pulse
